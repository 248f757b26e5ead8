# Save as .forgejo/workflows/memory.yml. The job needs bash, git, Node, and Python 3.11 to 3.13 with venv.
name: memory
on: [pull_request]
jobs:
  omh:
    runs-on: [linux, amd64]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: omh
        uses: OWNER/omh@main # or the full URL of omh's repository
        with:
          system: ./my.yaml
          known-gaps: known-gaps.toml
      # Forgejo needs version 3, which GitHub refuses, so the action can't hold this step.
      - uses: actions/upload-artifact@v3
        if: always()
        with:
          name: omh-results
          path: ${{ steps.omh.outputs.results }}
