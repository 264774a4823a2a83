_target_: leadline.agents.anthropic_loop.AnthropicAgent
id: claude-haiku-5-5
