# The repeat protocol: is one configuration stable over isolated trials?
kind: holdout
title: Particle survival in a storage ring
spec: gold/beam-repeat/spec.yaml
models:
  - model: learner
conditions: [samples-64]
repeats: 3
