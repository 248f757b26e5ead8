name: notes
description: Notes with numbers of the server's own, a café's worth.
start:
  command: python3 -S server.py json
remember:
  tool: add
  arguments: {content: "{text}", project: "{scope}", meta: "{metadata}"}
  id: note.id
  replies: [{is: refused, error: true, matches: too long}]
recall:
  tool: search
  arguments: {query: "{query}", project: "{scope}", limit: "{k}", offset: "{offset}"}
  rows: results
  id: id
  score: score
get:
  tool: get
  arguments: &note {id: "{id}", project: "{scope}"}
  rows: note
  metadata: meta
  replies: &replies
    - {is: ok, path: success}
    - {is: not-found, path: error, matches: ^no such note}
update:
  tool: edit
  arguments: {<<: *note, content: "{text}"}
  replies: *replies
forget: {tool: delete, arguments: *note, replies: *replies}
forget_scope: {tool: wipe, arguments: {project: "{scope}"}, replies: *replies}
list:
  tool: list
  arguments: {project: "{scope}", limit: "{limit}", offset: "{offset}"}
  page_size: 40
  rows: notes
  id: id
  preview: 200
