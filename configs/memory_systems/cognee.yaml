backend_config:
  type: cognee
