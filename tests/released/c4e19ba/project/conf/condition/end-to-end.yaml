# The harmonizer, given the curator's own bundle.
kind: harmonization
mode: end-to-end
tools: [bash]
