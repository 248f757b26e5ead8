"""mcp-memory-service, run as an MCP server on standard input and output."""
