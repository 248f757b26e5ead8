type: recall
limit: 5
