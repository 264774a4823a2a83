"""Running trials: the workspace, the ledger, one attempt and the threads."""
