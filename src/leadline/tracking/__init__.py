"""Results outside the store: MLflow, and trials that DVC pins in other revisions."""
