kind: readiness
title: Questions on a lake survey
questions: gold/my-study/questions.yml
releases:
  v1: inputs/my-study/v1
release: v1
models:
  - {model: oracle, conditions: [release]}
  - {model: keyword}
conditions: [closed, release]
