name: columns
start:
  command: [python3, -S, server.py, columns]
create_scope:
  tool: create
  arguments: {collection: "{scope}"}
  replies: [{is: ok, matches: ^Created}, {is: duplicate, error: true, matches: already exists}]
remember:
  tool: add
  arguments: {collection: "{scope}", documents: ["{text}"], ids: ["{id}"]}
  replies: [{is: ok, matches: ^Added}]
load:
  tool: add
  arguments: {collection: "{scope}", documents: "{texts}", ids: "{ids}"}
  replies: &ok [{is: ok, matches: ^Added|^Deleted}]
recall:
  tool: query
  arguments: {collection: "{scope}", query: "{query}", n: "{k}"}
  rows: "{id: ids[0], text: documents[0], distance: distances[0]}"
  id: id
  distance: distance
  replies: &unused [{is: empty, error: true, matches: does not exist}]
get:
  tool: get
  arguments: {collection: "{scope}", ids: ["{id}"]}
  rows: "{text: documents}"
  replies: *unused
count:
  tool: count
  arguments: {collection: "{scope}"}
  pattern: (?P<total>\d+) documents
  replies: *unused
