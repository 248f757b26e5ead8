backend_config:
  type: mcp-server-qdrant
