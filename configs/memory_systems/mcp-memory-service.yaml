backend_config:
  type: mcp-memory-service
