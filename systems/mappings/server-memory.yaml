# A memory is an entity with one observation. There are no scopes.
name: server-memory
description: "@modelcontextprotocol/server-memory from npm; ==VERSION picks a release."
install:
  npm: "@modelcontextprotocol/server-memory"
  version: 2026.8.31
  oldest: 2025.4.25 # 0.6.2 has no MEMORY_FILE_PATH, and keeps its store among its own files
start:
  command: mcp-server-memory
  env: {MEMORY_FILE_PATH: "{data}/memory.jsonl"}
notes:
  - server-memory finds a memory only if it holds the whole query, so a question finds nothing.

remember:
  tool: create_entities
  arguments:
    entities:
      # A search matches the type too, so any word there would be found in every memory.
      - &entity {name: "{id}", entityType: "", observations: ["{text}"]}
  replies:
    - {is: ok, path: "[0].name"}
    - {is: refused, path: "@ == `[]`"}
load:
  tool: create_entities
  arguments: {entities: "{items}"}
  each: *entity
  size: 1000
  id: "[*].name"
recall: # it neither ranks nor limits
  tool: search_nodes
  arguments: {query: "{query}"}
  finds: phrases
  <<: &entities {rows: entities, id: name, text: 'join(`"\n"`, observations)'}
get:
  tool: open_nodes
  arguments: {names: ["{id}"]}
  <<: *entities
list:
  tool: read_graph
  <<: *entities
forget:
  tool: delete_entities
  arguments: {entityNames: ["{id}"]}
  replies: &deleted [{is: ok, matches: deleted successfully}]
update: # no tool replaces a text
  before:
    - tool: open_nodes
      arguments: {names: ["{id}"]}
      replies: [{is: not-found, path: "entities == `[]`"}]
      keep: {old: "entities[0].observations"}
    - tool: delete_observations
      arguments: {deletions: [{entityName: "{id}", observations: "{old}"}]}
      replies: *deleted
  tool: add_observations
  arguments: {observations: [{entityName: "{id}", contents: ["{text}"]}]}
  replies: [{is: ok, path: "[0].entityName"}]
