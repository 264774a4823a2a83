"""Statistics that every study shares, as pure functions. `docs/statistics.md` explains them."""
