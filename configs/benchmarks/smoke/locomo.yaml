type: locomo
limit: 1  # conversation
limit_stimuli: 5  # questions on it
