# The yardsticks and the reference server on `recall`. It needs no key.
run_name: smoke
experiments:
  - name: no-memory
    memory_system_config_file: no-memory.yaml
    benchmark_config_file: recall.yaml
  - name: in-context
    memory_system_config_file: in-context.yaml
    benchmark_config_file: recall.yaml
  - name: in-memory
    memory_system_config_file: in-memory.yaml
    benchmark_config_file: recall.yaml
  - name: reference
    memory_system_config_file: reference.yaml
    benchmark_config_file: recall.yaml
