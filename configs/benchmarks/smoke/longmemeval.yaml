type: longmemeval
limit: 1
