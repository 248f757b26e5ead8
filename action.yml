name: omh
description: Test an agent-memory system's working tree, or a server that a mapping file describes

inputs:
  system:
    description: A system's name, such as mem0, or the path of a mapping file
    required: true
  source:
    description: The tree or package to test, or none. By default it is . for a name, and none for a mapping or NAME==VERSION
    default: ""
  suites:
    description: Suites and groups, separated by commas
    default: core
  config:
    description: The system's settings, one KEY=VALUE to a line
    default: ""
  options:
    description: The suites' options, one KEY=VALUE to a line
    default: ""
  known-gaps:
    description: The file of accepted failures that `omh gaps` wrote
    default: ""
  artifact-name:
    description: The name of the attached run. Each use in a workflow needs its own
    default: omh-results

outputs:
  results:
    description: A results folder that holds the run
    value: ${{ steps.prepare.outputs.job }}/artifact

runs:
  using: composite
  steps:
    - name: Prepare
      id: prepare
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/ci/action" prepare
      env:
        OMH_INPUT_SYSTEM: ${{ inputs.system }}
        OMH_INPUT_SOURCE: ${{ inputs.source }}
        OMH_INPUT_SUITES: ${{ inputs.suites }}
        OMH_INPUT_CONFIG: ${{ inputs.config }}

    - id: cache
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.prepare.outputs.key }}
        restore-keys: ${{ steps.prepare.outputs.family }}
        path: |
          ${{ steps.prepare.outputs.home }}/omh/.venv
          ${{ steps.prepare.outputs.home }}/data

    - name: Install omh
      id: install
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/ci/action" install

    # With `exec`, no shell that holds the job's token stays above the tested code.
    - name: Test
      id: test
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/ci/action" gate
      env:
        OMH_JOB: ${{ steps.prepare.outputs.job }}
        OMH_INPUT_SYSTEM: ${{ inputs.system }}
        OMH_INPUT_SOURCE: ${{ inputs.source }}
        OMH_INPUT_SUITES: ${{ inputs.suites }}
        OMH_INPUT_CONFIG: ${{ inputs.config }}
        OMH_INPUT_OPTIONS: ${{ inputs.options }}
        OMH_INPUT_KNOWN_GAPS: ${{ inputs.known-gaps }}

    - name: Write the summary and the annotations
      id: announce
      if: always() && steps.install.outcome == 'success'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/ci/action" announce
      env:
        OMH_JOB: ${{ steps.prepare.outputs.job }}

    - uses: actions/upload-artifact@v4
      if: always() && steps.prepare.outputs.upload == 'true'
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.prepare.outputs.job }}/artifact
        if-no-files-found: ignore

    # Also after a red run, but not after one that may have stopped before it had installed everything.
    - uses: actions/cache/save@v4
      if: always() && steps.announce.outputs.installed == 'true' && steps.cache.outputs.cache-hit != 'true'
      with:
        key: ${{ steps.prepare.outputs.key }}
        path: |
          ${{ steps.prepare.outputs.home }}/omh/.venv
          ${{ steps.prepare.outputs.home }}/data
