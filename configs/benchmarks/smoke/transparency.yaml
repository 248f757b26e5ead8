type: transparency
