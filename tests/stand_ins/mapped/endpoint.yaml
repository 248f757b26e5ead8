name: endpoint
start:
  command: python3 -S server.py http {port}
  env: {KEY: "{token}"}
  mcp: /mcp/{scope}
  headers: {Authorization: "Bearer {token}"}
remember:
  tool: add
  arguments: {content: "{text}"}
  id: note.id
recall:
  tool: search
  arguments: {query: "{query}", limit: "{k}"}
  rows: results
  id: id
