"""Methods, which turn a model into a limit, and the calculators behind them."""
