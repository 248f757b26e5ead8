backend_config:
  type: milamem
