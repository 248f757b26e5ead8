name: prose
start:
  command: python3 -S server.py prose
remember:
  tool: store
  arguments: {payload: {$json: {text: "{text}"}}}
  replies: [{is: ok, matches: ^Stored}]
recall:
  tool: find
  arguments: {query: "{query}"}
  pattern: <m id=(?P<id>\S+?)>(?P<text>.*?)</m>
  replies: [{is: empty, matches: ^Nothing found}]
forget:
  tool: drop
  arguments: {name: "{id}"}
  replies: [{is: ok, matches: ^Dropped}, {is: not-found, matches: no such memory}]
list:
  tool: export
  file: export.json
  id: id
  replies: [{is: ok, matches: ^Exported}]
