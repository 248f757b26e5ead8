# A little of each benchmark on one system. It needs no key, and downloads LoCoMo (3 MB) and LongMemEval (277 MB).
run_name: smoke-benchmarks
experiments:
  - name: recall
    memory_system_config_file: milamem.yaml
    benchmark_config_file: smoke/recall.yaml
  - name: locomo
    memory_system_config_file: milamem.yaml
    benchmark_config_file: smoke/locomo.yaml
  - name: longmemeval
    memory_system_config_file: milamem.yaml
    benchmark_config_file: smoke/longmemeval.yaml
  - name: retention
    memory_system_config_file: milamem.yaml
    benchmark_config_file: smoke/retention.yaml
  - name: transparency
    memory_system_config_file: milamem.yaml
    benchmark_config_file: smoke/transparency.yaml
