# The advisor can search the snapshot, and finds a copy of it in /data/registry.
kind: defects
tools: [search_registry]
limits: {seconds: 300, turns: 30, usd: 1, output_characters: 500000}
