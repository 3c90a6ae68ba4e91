name: capi-wasm
description: Checks ClusterClasses, and tells which machines a pull request replaces.

inputs:
  path:
    description: The manifests, as files or folders, one to a line. Without it, `flux` or `build` gives them.
    default: ""
  flux:
    description: The file or folder whose Flux Kustomizations apply the manifests.
    default: ""
  vars:
    description: Values for the variables in clusterctl templates, as NAME=VALUE, one to a line.
    default: ""
  vars-file:
    description: A file with such values.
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
  accept-label:
    description: A label that lets a pull request pass although gates trip. After a push, it must be added again.
    default: ""
  comment:
    description: Whether to post the plan on the pull request, and to update that comment on later runs.
    default: "false"
  token:
    description: For GitHub's API. It must be able to read pull requests for `accept-label`, and to write them for `comment`.
    default: ${{ github.token }}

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
        INPUT_FLUX: ${{ inputs.flux }}
        INPUT_VARS: ${{ inputs.vars }}
        INPUT_VARS_FILE: ${{ inputs.vars-file }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_MODULE_DIR: ${{ inputs.module-dir }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_PLAN_ARGUMENTS: ${{ inputs.plan-arguments }}
        INPUT_ACCEPT_LABEL: ${{ inputs.accept-label }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_TOKEN: ${{ inputs.token }}
        # In a composite action, these two have their values only under env.
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
