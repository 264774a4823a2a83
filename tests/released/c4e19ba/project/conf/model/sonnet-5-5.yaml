_target_: leadline.agents.anthropic_loop.AnthropicAgent
id: claude-sonnet-5-5
