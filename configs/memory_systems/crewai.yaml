backend_config:
  type: crewai
