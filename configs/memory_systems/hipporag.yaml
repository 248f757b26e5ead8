backend_config:
  type: hipporag
