backend_config:
  type: mempalace
