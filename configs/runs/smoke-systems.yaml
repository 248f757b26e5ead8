# One LoCoMo conversation on six systems. It needs no key, and installs mem0, and HippoRAG with torch.
run_name: smoke-systems
experiments:
  - name: no-memory
    memory_system_config_file: no-memory.yaml
    benchmark_config_file: smoke/locomo.yaml
  - name: in-context
    memory_system_config_file: in-context.yaml
    benchmark_config_file: smoke/locomo.yaml
  - name: milamem
    memory_system_config_file: milamem.yaml
    benchmark_config_file: smoke/locomo.yaml
  - name: mem0
    memory_system_config_file: mem0.yaml
    benchmark_config_file: smoke/locomo.yaml
  - name: hipporag
    memory_system_config_file: hipporag.yaml
    benchmark_config_file: smoke/locomo.yaml
  - name: in-memory
    memory_system_config_file: in-memory.yaml
    benchmark_config_file: smoke/locomo.yaml
