name: capi-wasm
description: Checks ClusterClasses, and tells which machines a pull request replaces.

inputs:
  path:
    description: The manifests, as files or folders, one to a line. Without it, `build` gives them.
    default: ""
  build:
    description: A command that prints the manifests, such as `kustomize build fleet`. It runs on both revisions.
    default: ""
  base:
    description: The revision before the change. By default it follows from the pull request, merge group or push.
    default: ""
  module-dir:
    description: The folder of the modules that classes name as files.
    default: .
  arguments:
    description: For both `check` and `plan`, such as `--cluster-api 1.13`.
    default: ""
  plan-arguments:
    description: For `plan` alone, such as `--fail-on delete --max-machines 10%`.
    default: ""

outputs:
  plan:
    description: The path of the plan in Markdown, which fits a comment.
    value: ${{ steps.run.outputs.plan }}

runs:
  using: composite
  steps:
    - id: run
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_MODULE_DIR: ${{ inputs.module-dir }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_PLAN_ARGUMENTS: ${{ inputs.plan-arguments }}
