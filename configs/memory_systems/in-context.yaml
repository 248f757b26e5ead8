backend_config:
  type: in-context
