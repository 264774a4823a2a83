_target_: leadline.agents.anthropic_loop.AnthropicAgent
id: claude-opus-5-5
