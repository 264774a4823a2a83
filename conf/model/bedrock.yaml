# Claude on Amazon Bedrock. It needs AWS_BEARER_TOKEN_BEDROCK, or `sign_in: true`.
_target_: leadline.agents.claude_clouds.BedrockAgent
id: anthropic.claude-sonnet-5-5
region: us-east-1
