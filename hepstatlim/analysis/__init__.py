"""The analysis file: samples, expressions, filling, and the model at each mass."""
