# The generalization protocol: does a reasoner's predictor hold on points that it never saw?
kind: holdout
title: Particle survival in a storage ring
spec: gold/beam/spec.yaml
models:
  - model: learner
  # At the middle budget only, to keep `dvc repro` quick. study=beam-difficulty has more of both.
  - {model: learner-random, conditions: [samples-64]}
  - {model: learner-plain, conditions: [samples-64]}
ablations:
  learner: [learner-random, learner-plain]
conditions: [samples-32, samples-64, samples-128]
