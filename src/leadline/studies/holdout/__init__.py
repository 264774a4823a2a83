"""A reasoner spends a budget of simulations, and its frozen predictor then meets private points."""
