backend_config:
  type: server-memory
