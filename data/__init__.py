"""The inputs of the examples."""
