backend_config:
  type: langgraph
