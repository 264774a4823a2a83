"""A team's own MCP servers, as a condition's tools. It needs `leadline[mcp]`."""
