_target_: my_study_study.Conversions
title: Converting lengths
models:
  - {model: my-study-agent}
conditions: [closed]
