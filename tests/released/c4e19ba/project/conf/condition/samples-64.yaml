kind: holdout
samples: 64
