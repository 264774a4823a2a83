# The providers' own files (the study's `raw`), or their servers (its `raw_network`).
kind: readiness
data: raw
tools: [bash]
limits: {seconds: 2400, turns: 100, usd: 6}
