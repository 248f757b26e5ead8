# Does memory make the answers better? One agent answers the same questions with no memory, with the whole
# history in its prompt and with a memory system, and a model judges each answer. This costs money.
#
#   omh campaign --config configs/runs/judged.yaml --dry-run      # the plan and its estimate
#   omh campaign --config configs/runs/judged.yaml --output-dir results/judged --max-cost 1
#
# It needs the key that agents/answerer.yaml names, and the `judged` extra:
#
#   .venv/bin/pip install -r requirements/judged.txt
run_name: judged
experiments:
  # The floor: what the model gets right by guessing, or by saying that it doesn't know.
  - &experiment
    name: no-memory  # also its folder
    agent_config_file: answerer.yaml  # in configs/agents/
    memory_system_config_file: no-memory.yaml  # in configs/memory_systems/
    benchmark_config_file: recall-judged.yaml  # in configs/benchmarks/

  # What a memory system has to match, on fewer tokens. `<<` repeats the keys above.
  - <<: *experiment
    name: in-context
    memory_system_config_file: in-context.yaml

  # Put your own system here.
  - <<: *experiment
    name: reference
    memory_system_config_file: reference.yaml
