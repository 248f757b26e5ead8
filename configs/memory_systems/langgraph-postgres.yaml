backend_config:
  type: langgraph-postgres
