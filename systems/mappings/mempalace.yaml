# A memory is a drawer, and a scope is a wing. Every drawer goes into one room.
name: mempalace
description: MemPalace from the package index, on Chroma; ==VERSION picks a release.
install:
  pypi: mempalace
  version: 3.11.0
  requirements: ["tokenizers<1"]
start:
  command: mempalace-mcp --palace {data}/palace
  env:
    ANONYMIZED_TELEMETRY: "False"
    MEMPALACE_EMBEDDING_THREADS: "1"
    MEMPALACE_HUB_FORWARD: "0"
  links: {"{home}/.cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx": "{model}"} # or Chroma downloads its own copy
switched_off: [Chroma's telemetry, forwarding to a hub]
promises:
  scopes: "MemPalace's README: searches “can be scoped” to a wing"
  delete: "MemPalace's mempalace_delete_drawer: “Delete a drawer by ID. Irreversible.”"
  update: "MemPalace's mempalace_update_drawer: “Update an existing drawer's content”"
limits:
  duplicate_filter: {value: scope, source: "its mempalace_add_drawer: “Checks for duplicates first”"}
  largest_k: {value: 100, source: "its mempalace_search: the maximum of `limit`"}
  longest_text: {value: 100000, source: its sanitize_content}
  longest_query: {value: 250, source: "its mempalace_search: “Max 250 chars”"}
  scope_names: {value: '\s*(?!.*\.\.)[^\W_]([\w .''-]{0,126}[^\W_])?\s*', source: its sanitize_name}

remember:
  tool: mempalace_add_drawer
  arguments: {wing: "{scope}", room: general, content: "{text}"}
  id: drawer_id
  replies:
    - &done {is: ok, path: success} # also with `reason: already_exists`
    - &invalid {is: refused, path: error, matches: "^content (must be|exceeds|contains)"}
recall: &search
  tool: mempalace_search
  arguments: {query: "{query}", wing: "{scope}", limit: "{k}"}
  rows: results
  id: drawer_id
  text: text
  score: similarity
  preview: true # a hit is one chunk of a long drawer
  replies: &unwritten [{is: empty, path: error, matches: ^(No palace found|Chroma database missing)}] # before the first write
searches:
  union: # adds matches by keyword to those by meaning
    <<: *search
    arguments: {query: "{query}", wing: "{scope}", limit: "{k}", candidate_strategy: union}
get:
  tool: mempalace_get_drawer
  arguments: {drawer_id: "{id}"}
  id: drawer_id
  text: content
  replies: [&unknown {is: not-found, path: error, matches: ^(Drawer not found|No palace found|Chroma database missing)}]
update:
  tool: mempalace_update_drawer
  arguments: {drawer_id: "{id}", content: "{text}"}
  replies: [*done, *unknown, *invalid]
forget:
  tool: mempalace_delete_drawer
  arguments: {drawer_id: "{id}"}
  replies: [*done, *unknown]
list:
  tool: mempalace_list_drawers
  arguments: {wing: "{scope}", limit: "{limit}", offset: "{offset}"}
  rows: drawers
  id: drawer_id
  text: content_preview
  preview: 200
  replies: *unwritten
count:
  tool: mempalace_list_drawers
  arguments: {limit: 1}
  total: total
  replies: *unwritten
