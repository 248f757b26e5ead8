# Compares two runs on the results branch, and runs no suite. docs/reference/ci.md describes it.
name: compare

on:
  workflow_dispatch:
    inputs:
      candidate:
        description: name, or name/date/time
        type: string
        required: true
      baseline:
        description: name, name/date/time, or auto
        type: string
        default: auto

jobs:
  compare:
    runs-on: [linux, amd64]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Build the image
        id: build
        run: ci/container build

      - name: Compare and publish
        env:
          HARNESS_CANDIDATE: ${{ inputs.candidate }}
          HARNESS_BASELINE: ${{ inputs.baseline }}
          HARNESS_NETWORK: ${{ vars.HARNESS_NETWORK }}
          HARNESS_PUSH_TOKEN: ${{ secrets.HARNESS_PUSH_TOKEN }}
        run: >-
          ci/container run compare
          HARNESS_CANDIDATE HARNESS_BASELINE GITHUB_SERVER_URL GITHUB_REPOSITORY GITHUB_TOKEN HARNESS_PUSH_TOKEN

      - name: Copy the comparison out
        if: always() && steps.build.outcome == 'success'
        run: ci/container collect compare

      # Forgejo doesn't accept the stock v4.
      - uses: actions/upload-artifact@v3
        if: always() && steps.build.outcome == 'success'
        with:
          name: comparison
          path: artifact

      - name: Remove the containers and the image
        if: always()
        run: ci/container clean
