# Questions on three real records: Mauna Loa CO2, Niño sea temperatures and sunspots.
kind: readiness
title: Can agents answer questions on the climate records?
subject: >-
  The question is about weekly CO2 at Mauna Loa (Scripps), monthly sea surface temperature in the Nino regions
  (NOAA) and sunspot numbers (NOAA).
questions: gold/climate/questions.yml
traps: gold/climate/traps.md
notes: gold/climate/notes.yml
releases:
  v1: {_target_: leadline.builtin.climate.records.tidied_release}
  v2: {_target_: leadline.builtin.climate.records.full_release}
release: v2
earlier: [v1]
raw: {_target_: leadline.builtin.climate.records.provider_files}

scorers: {few_calls: {_target_: mine.few_calls, most: 0}}
models:
  - {model: oracle, conditions: [release]}
  - {model: keyword}
  - {model: decline}
conditions: [closed, raw, release]
