"""How calls reach a system: MCP over HTTP or a pipe, or a bridge to a library in a child process."""
