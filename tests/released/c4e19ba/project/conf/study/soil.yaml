# A curator and a harmonizer on synthetic soil-moisture packages. docs/harmonization.md explains every key.
kind: harmonization
title: Harmonizing soil-moisture data
synthetic_seed: 1
corpus: null  # your own gold, in place of synthetic_seed
target: gold/soil/schema.yaml
weights: gold/soil/weights.yaml
skills:
  curator: skills/soil-curator
  harmonizer: skills/soil-harmonizer
phase: A
blind: {packages: [], references: null}
deferral: {similarity: 0.3, confidence: 0.8, target_success: 0.8}
rubric: null

models:
  - model: string-matching
  - model: oracle
conditions: [curator, harmonizer, end-to-end]
repeats: 1
