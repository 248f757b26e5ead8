type: longmemeval
limit: 3  # a question with no answer is N/A without an agent
