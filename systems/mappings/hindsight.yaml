# A memory is a document, of which Hindsight makes any number of facts, and a scope is a bank.
name: hindsight
description: Hindsight on Postgres, with its fact extraction only under --model; ==VERSION picks a release.
install:
  pypi: hindsight-api-slim
  version: 1.2.0
  requirements: ["openai==2.54.0", "tokenizers<1"] # it can't start beside openai 3
start:
  command: hindsight-api
  ready: /health
  env:
    HINDSIGHT_API_HOST: 127.0.0.1 # the default is every interface
    HINDSIGHT_API_PORT: "{port}"
    HINDSIGHT_API_DATABASE_URL: "{postgres}"
    HINDSIGHT_API_LLM_PROVIDER: none
    HINDSIGHT_API_EMBEDDINGS_PROVIDER: openai
    HINDSIGHT_API_EMBEDDINGS_OPENAI_BASE_URL: "{gateway}/v1"
    HINDSIGHT_API_EMBEDDINGS_OPENAI_API_KEY: "{gateway_key}"
    HINDSIGHT_API_EMBEDDINGS_OPENAI_DIMENSIONS: "384"
    HINDSIGHT_API_RERANKER_PROVIDER: rrf
    HINDSIGHT_API_MCP_ENABLED: "false"
    HINDSIGHT_API_OTEL_TRACES_ENABLED: "false"
    HINDSIGHT_API_WORKER_POLL_INTERVAL_MS: "100" # each write would wait for up to 500
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
    HF_HUB_OFFLINE: "1"
settings: {async: true} # whether a write is answered before it is done
switched_off: [the cross-encoder, MCP, OpenTelemetry]
notes:
  - Hindsight ranks by rank fusion here. Its default, a cross-encoder, needs torch.
  - The memories that a case starts from are loaded as chunks, past extraction. With a model, they are still consolidated.
promises:
  scopes: "Hindsight's list_banks: “Each bank is an isolated memory store”"
  delete: "Hindsight's API: “Delete a document and all its associated memory units and links”"
  delete-scope: "Hindsight's API: “Delete an entire memory bank including all memories, entities, documents”"
limits:
  scope_names: {value: '[^/]+', source: "Hindsight's API, in which a bank's name is one part of a path"}

model:
  env:
    HINDSIGHT_API_LLM_PROVIDER: openai
    HINDSIGHT_API_LLM_BASE_URL: "{gateway}/v1"
    HINDSIGHT_API_LLM_API_KEY: "{gateway_key}"
    HINDSIGHT_API_LLM_MODEL: "{model_name}"
  script:
    - {when: "^\\nSay 'ok'$", answer: ok}
    - # The text is one fact, and its last word is an entity.
      when: 'Extract facts from the following chunk\.\n.*?\nContent:\n(?P<text>(?=(?:.*\b(?P<entity>\w+))?).*)'
      answer: {facts: [{what: "{text}", fact_type: world, entities: ["{entity}"]}]}
    - # Each fact, of the eight that a batch may have, becomes an observation. No old one is changed.
      when: "### New facts\\n(?!.*\\n\\[F9\\] )\\n\
        (?:\\[(?P<id1>F\\d)\\] (?P<f1>.*?) \\((?:occurred|mentioned)_.*?\\n(?=\\[F\\d|\\n### Existing))\
        (?:\\[(?P<id2>F\\d)\\] (?P<f2>.*?) \\((?:occurred|mentioned)_.*?\\n(?=\\[F\\d|\\n### Existing))?\
        (?:\\[(?P<id3>F\\d)\\] (?P<f3>.*?) \\((?:occurred|mentioned)_.*?\\n(?=\\[F\\d|\\n### Existing))?\
        (?:\\[(?P<id4>F\\d)\\] (?P<f4>.*?) \\((?:occurred|mentioned)_.*?\\n(?=\\[F\\d|\\n### Existing))?\
        (?:\\[(?P<id5>F\\d)\\] (?P<f5>.*?) \\((?:occurred|mentioned)_.*?\\n(?=\\[F\\d|\\n### Existing))?\
        (?:\\[(?P<id6>F\\d)\\] (?P<f6>.*?) \\((?:occurred|mentioned)_.*?\\n(?=\\[F\\d|\\n### Existing))?\
        (?:\\[(?P<id7>F\\d)\\] (?P<f7>.*?) \\((?:occurred|mentioned)_.*?\\n(?=\\[F\\d|\\n### Existing))?\
        (?:\\[(?P<id8>F\\d)\\] (?P<f8>.*?) \\((?:occurred|mentioned)_.*?\\n(?=\\[F\\d|\\n### Existing))?\
        \\n### Existing observations"
      answer:
        facts:
          - {fact_id: "{id1}", adds: "yes", new: ["{f1}"]}
          - {fact_id: "{id2}", adds: "yes", new: ["{f2}"]}
          - {fact_id: "{id3}", adds: "yes", new: ["{f3}"]}
          - {fact_id: "{id4}", adds: "yes", new: ["{f4}"]}
          - {fact_id: "{id5}", adds: "yes", new: ["{f5}"]}
          - {fact_id: "{id6}", adds: "yes", new: ["{f6}"]}
          - {fact_id: "{id7}", adds: "yes", new: ["{f7}"]}
          - {fact_id: "{id8}", adds: "yes", new: ["{f8}"]}
    - {when: You reconcile long-term memory observations\., answer: {action: keep, text: "", reason: They may differ.}}

create_scope:
  before:
    - request: PUT /v1/default/banks/{scope}
      body: {}
      replies: &made [{is: ok, path: bank_id}, &invalid {is: refused, status: [400, 422]}]
  request: PATCH /v1/default/banks/{scope}/config
  body: {updates: {retain_strategies: {as-given: {retain_extraction_mode: chunks}}}} # for `load`
  replies: *made
remember: &retain
  request: POST /v1/default/banks/{scope}/memories
  body: {async: "{async}", items: [{content: "{text}", document_id: "{id}"}]}
  replies: &retained [&done {is: ok, path: success}, *invalid, {is: refused, status: 500, matches: "[Ee]xtraction failed"}]
update: *retain # a document's id again replaces it
load:
  request: POST /v1/default/banks/{scope}/memories
  body: {items: "{items}"}
  each: {content: "{text}", document_id: "{id}", strategy: as-given}
  replies: *retained
settle:
  before:
    - request: GET /v1/default/banks/{scope}/operations?limit=100
      replies: &busy
        - &unknown {is: not-found, status: 404}
        - {is: pending, path: "operations[?status == 'pending' || status == 'processing']"}
        - {is: ok, path: bank_id}
  request: GET /v1/default/banks/{scope}/operations?status=pending&limit=1 # one may be older than those 100
  replies: *busy
recall: # the facts, each of which names its document
  request: POST /v1/default/banks/{scope}/memories/recall
  body: {query: "{query}", types: [world, experience]}
  <<: &hits {rows: results, text: text, score: scores.final, replies: [*unknown]}
  id: document_id
searches:
  with_observations: # its default. An observation is drawn from any number of documents, so it keeps its own id
    request: POST /v1/default/banks/{scope}/memories/recall
    body: {query: "{query}"}
    <<: *hits
    id: document_id || id
get:
  request: GET /v1/default/banks/{scope}/documents/{id}
  id: id
  text: original_text
  replies: &known [*unknown]
list:
  request: GET /v1/default/banks/{scope}/memories/list?limit={limit}&offset={offset}
  rows: items
  id: document_id || id
  text: text
  replies: *known
count:
  request: GET /v1/default/banks/{scope}/documents?limit=1
  total: total
  replies: *known
forget:
  request: DELETE /v1/default/banks/{scope}/documents/{id}
  replies: [*done, *unknown]
forget_scope:
  request: DELETE /v1/default/banks/{scope}
  replies: [*done, *unknown]
traces:
  llm-requests: {request: "GET /v1/default/banks/{scope}/llm-requests?limit=500", replies: *known}
  entities: {request: "GET /v1/default/banks/{scope}/entities?limit=1000", replies: *known}
