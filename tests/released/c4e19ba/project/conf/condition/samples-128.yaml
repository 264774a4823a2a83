kind: holdout
samples: 128
