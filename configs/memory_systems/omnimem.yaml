backend_config:
  type: omnimem
