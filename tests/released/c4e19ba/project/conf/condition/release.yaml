# One DuckDB database and a short README.
kind: readiness
data: release
tools: [bash, sql]
limits: {seconds: 1200, turns: 100, usd: 3}
