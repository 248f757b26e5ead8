backend_config:
  type: hindsight
