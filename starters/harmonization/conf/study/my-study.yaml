kind: harmonization
title: Harmonizing bird counts
target: gold/my-study/schema.yaml
weights: gold/my-study/weights.yaml
skills:
  curator: skills/my-skill-curator
  harmonizer: skills/my-skill-harmonizer
prompts:
  curator: Decide whether a package holds counts of birds, and describe it.
  harmonizer: Bring a package's counts of birds into the target table.
corpus:
  mapping: gold/my-study/mapping.json
  code: gold/my-study/code
  bundles: gold/my-study/bundles
  raw: inputs/my-study
  label: synthetic and model-written
models:
  - {model: oracle}
conditions: [curator, harmonizer, end-to-end]
