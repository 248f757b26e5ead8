# Tests an OmniMem release and publishes the run. docs/reference/ci.md describes it; the logic is in tools/publish/.
name: harness

on:
  push:
    # A + in a filter is an operator, so suffixes are read by the plan step.
    tags: ["test-*"]
  workflow_dispatch:
    inputs:
      version:
        description: The OmniMem release, such as 7.0.10
        type: string
        required: true
      suites:
        description: Suites and groups, separated by commas. Empty means the same as for a tag
        type: string
      enrichment:
        description: Give the server the ANTHROPIC_API_KEY secret. This costs money
        type: boolean
        default: false

# Runs queue, so that they don't disturb each other's times. By default a push would cancel the run before it.
concurrency:
  group: harness
  cancel-in-progress: false

jobs:
  harness:
    runs-on: [linux, amd64]
    env:
      HARNESS_VERSION: ${{ inputs.version }}
      HARNESS_SUITES: ${{ inputs.suites || vars.HARNESS_SUITES }}
      HARNESS_ENRICH: ${{ inputs.enrichment }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Build the image
        run: ci/container build

      - name: Read the tag or the inputs
        id: plan
        run: >-
          ci/container run plan
          GITHUB_EVENT_NAME GITHUB_REF_NAME HARNESS_VERSION HARNESS_SUITES HARNESS_ENRICH
          >> "$GITHUB_OUTPUT"

      # The server under test runs here, so no token may be named.
      - name: Test
        env:
          ANTHROPIC_API_KEY: ${{ steps.plan.outputs.enrich == 'true' && secrets.ANTHROPIC_API_KEY || '' }}
          OMH_RELEASE_URL: ${{ vars.OMH_RELEASE_URL }}
        run: >-
          ci/container run test
          GITHUB_EVENT_NAME GITHUB_REF_NAME HARNESS_VERSION HARNESS_SUITES HARNESS_ENRICH
          ANTHROPIC_API_KEY OMH_RELEASE_URL

      - name: Compare and publish
        if: always() && steps.plan.outcome == 'success'
        env:
          HARNESS_NETWORK: ${{ vars.HARNESS_NETWORK }}
          HARNESS_PUSH_TOKEN: ${{ secrets.HARNESS_PUSH_TOKEN }}
        run: ci/container run publish GITHUB_SERVER_URL GITHUB_REPOSITORY GITHUB_TOKEN HARNESS_PUSH_TOKEN

      - name: Copy the run folder out
        if: always() && steps.plan.outcome == 'success'
        run: ci/container collect publish

      # Forgejo doesn't accept the stock v4.
      - uses: actions/upload-artifact@v3
        if: always() && steps.plan.outcome == 'success'
        with:
          name: ${{ steps.plan.outputs.name }}
          path: artifact

      - name: Remove the containers and the image
        if: always()
        run: ci/container clean
