kind: holdout
title: Predicting wheat yield on new farms
spec: gold/my-study/spec.yaml
models:
  - {model: learner}
conditions: [samples-32, samples-64]
