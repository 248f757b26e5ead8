backend_config:
  type: attention-router
