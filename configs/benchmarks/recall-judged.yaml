type: recall  # or longmemeval, which downloads 277 MB and has far longer histories
limit: 30  # the same samples in every experiment, so that they can be paired
evaluator:
  judge_model_id: openai:gpt-4o-mini  # by default the agent's model
