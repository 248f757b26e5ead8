name: extractor
start:
  command: python3 -S extractor.py
persistent: false
model:
  env: {LLM_URL: "{gateway}/v1/chat/completions", LLM_KEY: "{gateway_key}", MODEL: "{model_name}"}
  script:
    - {when: "Reword: (?P<text>.*)", answer: {facts: ["{text}"]}}
remember:
  tool: add
  arguments: {id: "{id}", text: "{text}"}
  replies: &done [{is: ok, path: done}]
recall:
  tool: find
  arguments: {text: "{query}"}
  rows: rows
  id: id
forget: {tool: delete, arguments: {id: "{id}"}, replies: *done}
settle:
  tool: status
  replies: [{is: pending, path: busy}, {is: ok, path: done}]
traces:
  prompts: {tool: status}
