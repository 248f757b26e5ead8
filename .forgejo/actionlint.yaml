# actionlint checks for GitHub. These two things are right on Forgejo.
self-hosted-runner:
  labels: [amd64]
paths:
  "**/*.yml":
    ignore:
      - 'the runner of "actions/upload-artifact@v3" action is too old'
