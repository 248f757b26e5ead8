# Save as .github/workflows/memory.yml. OWNER/omh is where you get omh from; pin it to a commit.
name: memory
on:
  pull_request:
  push:
    branches: [main] # fills the cache that pull requests start from
permissions:
  contents: read
jobs:
  omh:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: OWNER/omh@main
        with:
          system: mem0
          suites: core,explore
          known-gaps: known-gaps.toml
