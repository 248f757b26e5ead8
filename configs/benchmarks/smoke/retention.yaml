type: retention
limit: 1  # policy
privacy_config: {}  # filters by the policy's own keywords
