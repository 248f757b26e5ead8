backend_config:
  type: in-memory
