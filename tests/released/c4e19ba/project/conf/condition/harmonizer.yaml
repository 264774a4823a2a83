# The harmonizer alone, given the gold bundle.
kind: harmonization
mode: harmonizer
tools: [bash]
