# Claude on Vertex AI. It needs `project`, and VERTEX_ACCESS_TOKEN or `sign_in: true`.
_target_: leadline.agents.claude_clouds.VertexAgent
id: claude-sonnet-5-5
region: global
