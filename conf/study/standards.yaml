_target_: leadline.studies.defects.standards.StandardsStudy
kind: defects
title: A standards advisor under seeded defects
models:
  - model: advisor
conditions: [registry]

cases: gold/standards/cases.yaml
snapshot: gold/standards/snapshot.jsonl
policy: gold/standards/policy.yaml
environment: [ADVISOR_*]  # Variables that choose an advisor's behaviour: recorded and keyed, secrets apart
labels: >-
  The expectations are model-labelled and provisional: no domain expert has reviewed them. One model wrote the
  labels, the synthetic profiles and the small registry's descriptions, so scores are higher than on a real registry.

# Defects of your own, beside the shipped ones.
defects:
  drop-field-types: {drop: [fields.*.field_type]}
  only-a-nonsense-title:
    replace: {title: Qzx vbnk}
    empty: [description, keywords, themes, media_types, fields]
