studies:
  climate:
    repeats: 1
    models:
    - model: scripted
      conditions: [closed, raw, release, documented]
    - model: scripted-openai
      conditions: [release]
    - model: own-class
      conditions: [release]
    - model: own-function
      conditions: [release]
    - model: oracle
      conditions: [release]
    - {model: keyword}
    - {model: decline}
  soil:
    repeats: 1
    models:
    - model: scripted
      conditions: [curator, harmonizer, end-to-end, no-exemplars, single-call]
    - model: scripted-openai
      conditions: [single-call]
    - {model: string-matching}
    - {model: oracle}
  beam:
    repeats: 1
    models:
    - model: scripted
      conditions: [samples-32, samples-64, samples-128, samples-256]
    - {model: learner}
    - model: learner-random
      conditions: [samples-64]
    - model: learner-plain
      conditions: [samples-64]
  beam-repeat:
    repeats: 1
    models:
    - model: scripted
      conditions: [samples-64]
    - {model: learner}
  standards:
    repeats: 1
    models:
    - model: scripted
      conditions: [registry]
    - {model: scripted-openai, effort: high}
    - {model: advisor}
sample:
  readiness: [R1]
  harmonization: [d15]
  holdout: [r1]
  defects: [soil-baseline, ocean-registry-down]
