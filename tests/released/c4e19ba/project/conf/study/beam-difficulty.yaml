# The difficulty protocol: how does a predictor fare near the boundary, and under other physics?
kind: holdout
title: Particle survival in a storage ring
spec: gold/beam-difficulty/spec.yaml
models:
  - model: learner
  - model: learner-random
  - model: learner-plain
ablations:
  learner: [learner-random, learner-plain]
conditions: [samples-64, samples-256]
