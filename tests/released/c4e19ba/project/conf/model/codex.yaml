_target_: leadline.agents.codex.Codex
id: gpt-6.1-sol
version: 0.177.3
