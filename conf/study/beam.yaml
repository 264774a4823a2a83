# The generalization protocol: does a reasoner's predictor hold on points that it never saw?
kind: holdout
title: Particle survival in a storage ring
spec: gold/beam/spec.yaml
models:
  - model: learner
  - model: learner-random
  - model: learner-plain
ablations:
  learner: [learner-random, learner-plain]
conditions: [samples-32, samples-64, samples-128]
