_target_: leadline.agents.openai_loop.OpenAIAgent
id: gpt-6.1-sol
