backend_config:
  type: lethe
