# Change `version` whenever you change a number. Each group sums to 1.
version: "1.0"
pass_marks: {output_equivalence: 0.95, column_agreement: 0.95, row_precision: 0.95, row_recall: 0.95}
curator: {decision: 0.5, file_f1: 0.2, layout: 0.2, timed: 0.1}
output_equivalence: {cell_agreement: 0.5, row_f1: 0.5}
harmonizer: {output_equivalence: 0.6, schema_conformance: 0.15, mapping_f1: 0.1, executability: 0.15}
end_to_end: {correct: 0.6, curator_composite: 0.2, harmonizer_composite: 0.15, no_propagation: 0.05}
