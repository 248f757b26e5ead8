# yaml-language-server: $schema=../../schemas/mapping.schema.json
# A server by REST. The built-in mcp-memory-service drives the same package by MCP. A scope is a `store`.
name: mcp-memory-service-rest
install:
  pypi: mcp-memory-service
  version: 12.4.0
  extras: [sqlite]
  requirements: ["tokenizers<1"] # with 1, every write fails
  sqlite_extensions: true
start:
  command: memory server --http --http-host 127.0.0.1 --http-port {port}
  ready: /api/health
  headers: {Authorization: "Bearer {token}"}
  env:
    MCP_API_KEY: "{token}"
    MCP_MEMORY_BASE_DIR: "{data}"
    MCP_MEMORY_USE_ONNX: "1"
    MCP_MEMORY_ONNX_ALLOW_DOWNLOAD: "0"
    MCP_MEMORY_ALLOW_HASH_EMBEDDINGS: "0" # or a model that fails to load would pass for bad ranking
    MCP_MDNS_ENABLED: "false"
    ORT_INTRA_OP_NUM_THREADS: "1"
    HF_HUB_OFFLINE: "1"
  links: {"{home}/.cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx": "{model}"}
  files: {.env: ""} # it reads the first .env that it finds, and would go on to look among yours
switched_off: [mDNS, hash embeddings as a fallback]
notes:
  - mcp-memory-service refuses a near-duplicate, as by default.
unmapped: [backup, maintenance, dedup]
promises:
  scopes: "mcp-memory-service's OpenAPI: a store is a “partition”"
  delete: "mcp-memory-service's OpenAPI: “Permanently removes a memory entry from the storage”"
  scope-check: "mcp-memory-service's OpenAPI: “a hash owned by another partition cannot be deleted through a different scope”"
limits:
  duplicate_filter: {value: store, source: "its memory_store: “Exact duplicate hashes are still rejected”"}
  tombstones: {value: true, source: "its OpenAPI: “re-sending content this server deleted is refused”"}
  largest_k: {value: 100, source: "its OpenAPI: the maximum of `n_results`"}
  wildcard_scope: {value: all, source: "its OpenAPI: “Use 'all' for every store”"}

# No call changes a memory's text or deletes a store.
remember:
  request: POST /api/memories
  body: {content: "{text}", store: "{scope}", metadata: "{metadata}"}
  id: content_hash
  replies:
    - {is: ok, path: success}
    - {is: duplicate, status: 200, path: message, matches: Duplicate content detected}
    - {is: duplicate, status: 409} # a deleted text
    - &every-store {is: refused, status: 400, matches: only valid for read scopes}
recall:
  request: POST /api/search
  body: {query: "{query}", store: "{scope}", n_results: "{k}"}
  rows: results
  id: memory.content_hash
  text: memory.content
  score: similarity_score
get:
  request: GET /api/memories/{id}?store={scope}
  id: content_hash
  text: content
  metadata: metadata
  replies: [&unknown {is: not-found, status: 404, matches: Memory not found}]
forget:
  request: DELETE /api/memories/{id}?store={scope} # without `store`, it answers 404 and deletes nothing
  replies: [{is: ok, path: success}, *unknown, *every-store]
list:
  request: GET /api/memories?store={scope}&page={page}&page_size={limit}
  rows: memories
  id: content_hash
  text: content
count:
  request: GET /api/memories?store=all&page_size=1
  total: total
