_target_: leadline.agents.anthropic_loop.AnthropicAgent
base_url: http://127.0.0.1:18765
id: scripted
price:
  input: 2
  output: 10
retries: 0
