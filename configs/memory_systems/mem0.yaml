backend_config:
  type: mem0
