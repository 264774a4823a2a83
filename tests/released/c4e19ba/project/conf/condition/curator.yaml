# The curator alone, on included and excluded datasets.
kind: harmonization
mode: curator
tools: [bash]
