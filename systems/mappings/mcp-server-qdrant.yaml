# A scope is a collection. It has only these two tools, and they give no ids, so a memory is known by its text.
name: mcp-server-qdrant
description: mcp-server-qdrant from the package index, in Qdrant's local mode; ==VERSION picks a release.
install:
  pypi: mcp-server-qdrant
  version: 0.8.1
  requirements: [fastembed==0.10.0, "tokenizers<1"] # this fastembed still reads the folder that is linked below
start:
  command: mcp-server-qdrant
  env:
    QDRANT_LOCAL_PATH: "{data}/qdrant"
    FASTEMBED_CACHE_PATH: "{home}/models"
    HF_HUB_OFFLINE: "1"
  links: {"{home}/models/fast-all-MiniLM-L6-v2": "{model}"}
notes:
  - mcp-server-qdrant runs its default model from omh's copy, which is another ONNX export than the one it would fetch.
unmapped: [metadata] # it comes back only in a search
promises:
  scopes: "mcp-server-qdrant's qdrant-find: “The collection to search in”"
limits:
  largest_k: {value: 10, source: its default QDRANT_SEARCH_LIMIT}

remember:
  tool: qdrant-store
  arguments: {information: "{text}", collection_name: "{scope}"}
  replies:
    - {is: ok, matches: "^Remembered: "}
    - {is: refused, error: true, matches: Collection name (cannot|must)}
recall:
  tool: qdrant-find
  arguments: {query: "{query}", collection_name: "{scope}"}
  rows: "[1:]" # the first repeats the query
  pattern: \A<entry><content>(?P<text>.*)</content><metadata></metadata></entry>\Z # a text's own tags aren't escaped
  replies: [{is: empty, error: false, matches: \A\Z}]
