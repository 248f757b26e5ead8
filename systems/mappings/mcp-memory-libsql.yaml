# A memory is an entity with one observation. There are no scopes, and no tool reads an entity by its name.
name: mcp-memory-libsql
description: mcp-memory-libsql from npm, on a local file; ==VERSION picks a release.
install: {npm: mcp-memory-libsql, version: 0.0.17}
start:
  command: mcp-memory-libsql
  env: {LIBSQL_URL: "file:{data}/memory.db"}
notes:
  - mcp-memory-libsql finds a memory only if it holds the query's words in their order, so a question finds nothing.
promises:
  persistent: "mcp-memory-libsql's README: “Persistent storage of entities and relations”"
  delete: "mcp-memory-libsql's delete_entity: “Delete an entity and all its associated data”"
  update: "mcp-memory-libsql's README: “Create/Update entities with observations”"
limits:
  largest_k: {value: 50, source: "its search_nodes: the maximum of `limit`"}
  longest_text: {value: 4096, source: "its create_entities: the greatest length of an observation"}
  longest_query: {value: 512, source: "its search_nodes: the greatest length of `query`"}

remember: &put
  tool: create_entities
  arguments:
    entities:
      # A search matches the type too, and the type can't be empty.
      - &entity {name: "{id}", entityType: "-", observations: ["{text}"]}
  replies: &processed
    - {is: ok, matches: ^Successfully processed}
    - {is: refused, error: true, matches: "invalid observations|empty after sanitization|Invalid length"}
update: *put
load:
  tool: create_entities
  arguments: {entities: "{items}"}
  each: *entity
  size: 50 # the most that it takes
  replies: *processed
recall:
  tool: search_nodes
  arguments: {query: "{query}", limit: "{k}"}
  finds: phrases
  <<: &entities {rows: entities, id: name, text: 'join(`"\n"`, observations)'}
list:
  tool: read_graph
  partial: true # the ten newest
  <<: *entities
forget:
  tool: delete_entity
  arguments: {name: "{id}"}
  replies:
    - {is: ok, matches: ^Successfully deleted}
    - {is: not-found, error: true, matches: Entity not found}
