"""Cases, conditions, trials, the store, the runner and the budget. It imports no other part."""
