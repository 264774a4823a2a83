kind: defects
title: A checker of river samples under seeded defects
cases: gold/my-study/cases.yaml
prompt: >-
  Check these weekly samples of a temperate river, taken from May to July, before they are published.
  Name each column that is wrong.
labels: The tables are synthetic, and the expectations are model-written.
defects:
  fahrenheit: {wrong_unit: {column: temperature_c, factor: 1.8, offset: 32}}
  swapped: {swapped_columns: {columns: [ph, oxygen_mg_l]}}
  doubled: {duplicated_rows: {rows: [3, 4]}}
  gap: {lost_rows: {rows: [4, 5, 6]}}
  late: {shifted_dates: {column: date, days: 180}}
  logger-code: {sentinel: {column: oxygen_mg_l, rows: [2]}}
models:
  - {model: my-study-checker}
  - {model: oracle}
conditions: [closed]
