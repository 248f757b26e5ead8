# A memory is a note whose title is its id, and a scope is a project.
name: basic-memory
description: Basic Memory from the package index, on SQLite; ==VERSION picks a release.
install:
  pypi: basic-memory
  version: 0.24.1
  python: "3.12"
  sqlite_extensions: true
  requirements: [fastembed==0.10.0, "tokenizers<1"] # this fastembed still reads the folder that is linked below
start:
  command: basic-memory mcp
  env:
    BASIC_MEMORY_PROJECT_ROOT: "{data}/projects" # it then chooses each project's folder itself
    BASIC_MEMORY_HOME: "{data}/projects/main"
    BASIC_MEMORY_FORCE_LOCAL: "true"
    BASIC_MEMORY_AUTO_UPDATE: "false"
    BASIC_MEMORY_NO_PROMOS: "1"
    BASIC_MEMORY_SEMANTIC_EMBEDDING_MODEL: sentence-transformers/all-MiniLM-L6-v2
    BASIC_MEMORY_SEMANTIC_EMBEDDING_DIMENSIONS: "384"
    BASIC_MEMORY_SEMANTIC_EMBEDDING_CACHE_DIR: "{home}/models"
    BASIC_MEMORY_SEMANTIC_EMBEDDING_THREADS: "1"
    FASTMCP_CHECK_FOR_UPDATES: "off"
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
    HF_HUB_OFFLINE: "1"
  links: {"{home}/models/fast-all-MiniLM-L6-v2": "{model}"}
settle_seconds: 3 # a note's file and its vectors are written after the reply
switched_off: [usage analytics, self-update, routing to its cloud]
notes:
  - Basic Memory embeds with MiniLM here, not its default bge-small, and keeps its default floor of 0.55 on similarity.
unmapped: [metadata, paging]
promises:
  scopes: "Basic Memory's search_notes: “Project name to search in”"
  delete: "Basic Memory's delete_note: “Permanently removes a note”"
  delete-scope: "Basic Memory's delete_project: “its note files are permanently deleted”"
  update: "Basic Memory's write_note: “Overwrite replaces the body”"
limits:
  relevance_floor: {value: 0.55, source: its default semantic_min_similarity}
  scopes_are_slugs:
    value: true
    source: "its create_memory_project: “choose a name that differs by more than case, spacing, or punctuation”"

create_scope:
  tool: create_memory_project
  arguments: {project_name: "{scope}", project_path: "{data}/projects", output_format: json}
  replies:
    - {is: ok, path: created}
    - {is: duplicate, path: already_exists}
    - {is: refused, error: true, matches: has the same permalink as existing|already exists with different path}
remember:
  tool: write_note
  arguments: &note
    {title: "{id}", content: "{text}", directory: notes, project: "{scope}", output_format: json}
  replies: &written [{is: ok, path: permalink}]
update:
  tool: write_note
  arguments: {<<: *note, overwrite: true}
  replies: *written
recall:
  tool: search_notes
  arguments: {query: "{query}", project: "{scope}", page_size: "{k}", output_format: json}
  rows: results
  id: title
  text: content
  score: score
  preview: 4000
  replies: &unused [&no-project {is: not-found, error: true, matches: "Project '.*' not found|Project not found"}]
get:
  tool: read_note
  arguments: {identifier: "notes/{id}", project: "{scope}", output_format: json}
  rows: "[content]"
  pattern: \A\n?(?P<text>.*)\Z # less the blank line that follows the front matter
  replies: [{is: not-found, matches: '"error": ?"NOTE_NOT_FOUND"'}, *no-project]
list:
  tool: list_directory
  arguments: {dir_name: /notes, project: "{scope}", page: "{page}", page_size: "{limit}", output_format: json}
  rows: nodes
  id: title
  replies: *unused
count:
  tool: list_directory
  arguments: {dir_name: /notes, project: "{scope}", page_size: 1, output_format: json}
  total: total
  replies: *unused
forget:
  tool: delete_note
  arguments: {identifier: "notes/{id}", project: "{scope}", output_format: json}
  replies:
    - {is: ok, path: deleted}
    - {is: not-found, error: false, path: "deleted == `false` && !title"}
    - *no-project
forget_scope:
  tool: delete_project
  arguments: {project_name: "{scope}", delete_notes: true}
  replies: [{is: ok, matches: ^✓}, {is: refused, error: true, matches: Cannot delete default project}, *no-project]
