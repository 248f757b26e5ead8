# Every real system on `recall`, beside the yardsticks. It needs no key, but installs each system on first use.
# One that this machine can't install ends in ERROR, and the others carry on.
run_name: systems
experiments:
  - name: no-memory
    memory_system_config_file: no-memory.yaml
    benchmark_config_file: recall.yaml
  - name: in-context
    memory_system_config_file: in-context.yaml
    benchmark_config_file: recall.yaml
  - name: omnimem
    memory_system_config_file: omnimem.yaml
    benchmark_config_file: recall.yaml
  - name: mem0
    memory_system_config_file: mem0.yaml
    benchmark_config_file: recall.yaml
  - name: langgraph
    memory_system_config_file: langgraph.yaml
    benchmark_config_file: recall.yaml
  - name: langgraph-postgres
    memory_system_config_file: langgraph-postgres.yaml
    benchmark_config_file: recall.yaml
  - name: lethe
    memory_system_config_file: lethe.yaml
    benchmark_config_file: recall.yaml
  - name: mcp-memory-service
    memory_system_config_file: mcp-memory-service.yaml
    benchmark_config_file: recall.yaml
  - name: server-memory
    memory_system_config_file: server-memory.yaml
    benchmark_config_file: recall.yaml
  - name: mempalace
    memory_system_config_file: mempalace.yaml
    benchmark_config_file: recall.yaml
  - name: mcp-memory-libsql
    memory_system_config_file: mcp-memory-libsql.yaml
    benchmark_config_file: recall.yaml
  - name: mcp-server-qdrant
    memory_system_config_file: mcp-server-qdrant.yaml
    benchmark_config_file: recall.yaml
  - name: chroma-mcp
    memory_system_config_file: chroma-mcp.yaml
    benchmark_config_file: recall.yaml
  - name: basic-memory
    memory_system_config_file: basic-memory.yaml
    benchmark_config_file: recall.yaml
  - name: milamem
    memory_system_config_file: milamem.yaml
    benchmark_config_file: recall.yaml
  - name: attention-router
    memory_system_config_file: attention-router.yaml
    benchmark_config_file: recall.yaml
  - name: crewai
    memory_system_config_file: crewai.yaml
    benchmark_config_file: recall.yaml
  - name: hipporag
    memory_system_config_file: hipporag.yaml
    benchmark_config_file: recall.yaml
  - name: hindsight
    memory_system_config_file: hindsight.yaml
    benchmark_config_file: recall.yaml
  - name: cognee
    memory_system_config_file: cognee.yaml
    benchmark_config_file: recall.yaml
