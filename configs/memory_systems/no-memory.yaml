backend_config:
  type: no-memory
