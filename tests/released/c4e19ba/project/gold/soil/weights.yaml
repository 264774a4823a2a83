# Change `version` whenever you change a number. Each group sums to 1.
version: "1.0"

# A trial succeeds only if it reaches every mark. All but the first hold for the location table too.
pass_marks:
  output_equivalence: 0.95
  column_agreement: 0.95  # of each column, over the rows that have a value
  row_precision: 0.95
  row_recall: 0.95
  repeated_rows: 0  # at most, beyond the gold's

curator:
  decision: 0.30
  file_f1: 0.20
  time_series: 0.15
  interval: 0.10
  location_source: 0.10
  qc_flag: 0.05
  manipulation: 0.05
  exemplar_match: 0.03
  deferral: 0.02

output_equivalence:
  cell_agreement: 0.40
  row_f1: 0.30
  datetime: 0.10
  coordinates: 0.10
  depth: 0.05
  units: 0.05

harmonizer:
  output_equivalence: 0.50
  schema_conformance: 0.15
  mapping_f1: 0.12
  executability: 0.10
  documentation: 0.08
  vocabulary: 0.05

end_to_end:
  correct: 0.60
  curator_composite: 0.20
  harmonizer_composite: 0.15
  no_propagation: 0.05
