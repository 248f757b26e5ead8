backend_config:
  type: mcp-memory-libsql
