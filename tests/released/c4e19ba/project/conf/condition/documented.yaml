# The release, with a generated data dictionary and the study's notes on traps.
kind: readiness
data: documented
tools: [bash, sql]
limits: {seconds: 1200, turns: 100, usd: 3}
