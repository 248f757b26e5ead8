backend_config:
  type: chroma-mcp
