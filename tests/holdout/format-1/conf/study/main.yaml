kind: holdout
spec: gold/main/spec.yaml
models: [{model: mine}]
conditions: [samples-32]
