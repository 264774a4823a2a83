# Any provider that pydantic-ai reaches. It needs leadline[pydantic-ai].
_target_: leadline.agents.pydantic_ai_loop.PydanticAIAgent
id: google:gemini-3.1-pro-preview
