# Only backend_config.type is required. docs/reference/campaigns.md describes every key.
id: reference  # what reports call it
backend_config:
  type: reference  # `omh systems` lists them
  # version: 7.0.8
  # top_k: 5
  # settings:
  #   RECALL_MIN_SCORE: 0.2
  # faults: [reason-dropped]
