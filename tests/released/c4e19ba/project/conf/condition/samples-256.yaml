kind: holdout
samples: 256
