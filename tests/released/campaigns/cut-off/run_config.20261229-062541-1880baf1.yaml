# Written by omh, which resumes the campaign from this file alone. Don't edit it.
format_version: 1
run_id: 20261229-062541-1880baf1
executed_at: 2026-12-29T06:25:41+0000
source_config_path: /tmp/project/configs/runs/trial.yaml
run_name: trial
results_dir: /tmp/project/campaigns/cut-off
experiments:
- name: good
  agent_config_file: null
  memory_system_config_file: toy.yaml
  benchmark_config_file: notes.yaml
  memory_system: toy
  benchmark: notes
  suites:
  - notes
  invocation:
    system: toy
    version: null
    binary: null
    faults: []
    only: note:[012]
    strict: false
    upgrade_from: null
    options: {}
  config: {}
- name: bad
  agent_config_file: null
  memory_system_config_file: keeps.yaml
  benchmark_config_file: notes.yaml
  memory_system: keeper
  benchmark: notes
  suites:
  - notes
  invocation:
    system: toy
    version: null
    binary: null
    faults: []
    only: note:[012]
    strict: false
    upgrade_from: null
    options: {}
  config:
    KEEP: <note:1>
