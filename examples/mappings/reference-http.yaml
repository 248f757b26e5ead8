# yaml-language-server: $schema=../../schemas/mapping.schema.json
# A server by MCP over HTTP: omh's own reference server, whose program is installed with omh. A scope is a project.
name: reference-http
version: 7.1.7+reference
start:
  command: omh-reference serve
  mcp: /mcp
  ready: /healthz
  env:
    OMNIMEM_DB: "{data}/omnimem.db"
    MCP_HOST: 127.0.0.1
    MCP_PORT: "{port}"
    EMBEDDING_THREADS: "1"
    HUMAN_APPROVAL: agent # nobody is there to approve a deletion
switched_off: [approval by a person]
notes:
  - The reference server is a stand-in. `--system reference` drives all of it.
unmapped: [archive, audit, backup, briefing, dedup, delete-by-query, export, maintenance, metadata, suppress]
promises:
  scopes: "OmniMem docs: project scoping"
  delete: "The reference server's forget: “Delete a memory for good”"
  delete-scope: "The reference server's delete_project: “Delete a project's memories, in every state”"
limits:
  duplicate_filter: {value: scope, source: "OmniMem docs: remember answers duplicate_found"}
  relevance_floor: {value: 0.15, source: "OmniMem docs: recall"}
  largest_k: {value: 50, source: "OmniMem's recall: top_k is held to 1 to 50"}
  longest_text: {value: 50000, source: its refusal of a longer text}
  scope_names: {value: "[A-Za-z0-9 _.-]{1,200}", source: its refusal of another name}

remember:
  tool: remember
  arguments: {content: "{text}", project: "{scope}"}
  id: key
  replies:
    - {is: duplicate, path: "status == 'duplicate_found'"}
    - {is: refused, error: true, matches: ^Invalid content}
recall:
  tool: recall
  arguments: {query: "{query}", project_filter: "{scope}", top_k: "{k}"} # `project` is taken too, and filters nothing
  rows: "[?!result_type || result_type == 'knowledge']" # the rest are warnings and notices
  id: key
  text: content
  score: score
get:
  tool: recall_detail
  arguments: {keys: ["{id}"]}
  id: key
  text: content
  replies: [{is: not-found, path: "[0].status == 'not_found'"}]
forget:
  tool: forget
  arguments: {key_or_query: "{id}", confirm: true}
  replies: &deleted
    - {is: ok, path: "status == 'deleted'"}
    - {is: not-found, path: "status == 'not_found'"}
forget_scope:
  tool: delete_project
  arguments: {project_name: "{scope}", confirm: true}
  replies: *deleted
count:
  tool: health
  total: sum(values(records))
