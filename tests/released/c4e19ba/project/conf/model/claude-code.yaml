_target_: leadline.agents.claude_code.ClaudeCode
id: claude-sonnet-5-5
version: 2.1.358
