_target_: leadline.agents.openai_loop.OpenAIAgent
base_url: http://127.0.0.1:18765/v1
id: scripted
price:
  input: 2
  output: 10
retries: 0
