# No data and no tools: what the model knows already.
kind: readiness
data: none
limits: {seconds: 240, turns: 100, usd: 0.5}
