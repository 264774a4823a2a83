# A control: end to end, with no harmonized datasets to learn from.
kind: harmonization
mode: end-to-end
exemplars: false
tools: [bash]
