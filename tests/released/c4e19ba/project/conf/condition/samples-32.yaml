kind: holdout
samples: 32
