# A memory is a document, and a scope is a collection, which its first write makes.
name: chroma-mcp
description: chroma-mcp from the package index, with its persistent client; ==VERSION picks a release.
install:
  pypi: chroma-mcp
  version: 0.2.6
  requirements: ["pydantic<2.12", "tokenizers<1"] # its mcp 1.6.0 can't be imported beside the newest pydantic
start:
  command: chroma-mcp --client-type persistent --data-dir {data}/chroma
  env: {ANONYMIZED_TELEMETRY: "False"}
  links: {"{home}/.cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx": "{model}"} # or Chroma downloads its own copy
switched_off: [Chroma's telemetry]
promises:
  scopes: "chroma-mcp's chroma_query_documents: “Name of the collection to query”"
  delete: "chroma-mcp's README: “Delete specific documents from a collection”"
  delete-scope: "chroma-mcp's README: “Delete a collection”"
  update: "chroma-mcp's README: “Update existing documents' content, metadata, or embeddings”"

remember:
  tool: chroma_add_documents
  arguments: {collection_name: "{scope}", ids: ["{id}"], documents: ["{text}"], metadatas: ["{metadata}"]}
  replies: &added
    - {is: ok, matches: ^Successfully added}
    - &bad-name {is: refused, error: true, matches: "Validation error: name: Expected"}
load:
  tool: chroma_add_documents
  arguments: {collection_name: "{scope}", ids: "{ids}", documents: "{texts}"}
  replies: *added
recall:
  tool: chroma_query_documents
  arguments: {collection_name: "{scope}", query_texts: ["{query}"], n_results: "{k}"}
  rows: "{id: ids[0], text: documents[0], distance: distances[0]}"
  id: id
  distance: distance
  replies: &unused [&no-collection {is: not-found, error: true, matches: 'Collection \[.*\] does not exist'}]
get:
  tool: chroma_get_documents
  arguments: {collection_name: "{scope}", ids: ["{id}"]}
  <<: &documents {rows: "{id: ids, text: documents, metadata: metadatas}", id: id, replies: *unused}
  metadata: metadata
list:
  tool: chroma_get_documents
  arguments: {collection_name: "{scope}", limit: "{limit}", offset: "{offset}"}
  <<: *documents
count:
  tool: chroma_get_collection_count
  arguments: {collection_name: "{scope}"}
  replies: *unused
update: # this and `forget` report success for an unknown id too
  tool: chroma_update_documents
  arguments: {collection_name: "{scope}", ids: ["{id}"], documents: ["{text}"]}
  replies: [{is: ok, matches: ^Successfully processed update}, *no-collection]
forget:
  tool: chroma_delete_documents
  arguments: {collection_name: "{scope}", ids: ["{id}"]}
  replies: &deleted [{is: ok, matches: ^Successfully deleted}, *no-collection]
forget_scope:
  tool: chroma_delete_collection
  arguments: {collection_name: "{scope}"}
  replies: *deleted
