name: rest
start:
  command: python3 -S server.py http {port}
  env: {KEY: "{token}"}
  ready: /health
  headers: {Authorization: "Bearer {token}"}
remember:
  request: POST /users/{scope}/notes
  body: {text: "{text}"}
  id: id
  keep: {job: job}
  after:
    - request: GET /jobs/{job}
      replies: [{is: ok, path: state == 'done'}, {is: pending, path: state == 'queued'}]
recall:
  request: GET /users/{scope}/search?q={query}&k={k}
  id: id
get:
  request: GET /users/{scope}/notes/{id}
  replies: [{is: not-found, status: 404}]
forget:
  request: DELETE /users/{scope}/notes/{id}
  replies: [{is: ok, status: 200}, {is: not-found, status: 404}]
list:
  request: GET /users/{scope}/notes?after={cursor}
  rows: items
  id: id
  cursor: next
