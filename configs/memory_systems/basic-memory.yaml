backend_config:
  type: basic-memory
