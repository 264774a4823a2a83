# End to end, with a curator that is told only the identifier and retrieves the package by a tool.
kind: harmonization
mode: end-to-end
tools: [bash, retrieve]
