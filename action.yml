name: kube-reachguard check
description: Finds ClusterIPs that the CNI does not route, and webhooks that the apiserver cannot reach, in manifests
inputs:
  paths:
    description: Files and folders, one to a line. Overlays and charts are rendered with the runner's kubectl and Helm.
    required: true
  exclude:
    description: Paths to leave out, one pattern to a line, as in .gitignore.
  render:
    description: With false, only plain files are read.
    default: "true"
  state:
    description: A snapshot, dump or folder that describes the cluster that they will be applied to.
  policy:
    description: A GuardPolicy file, or a bundle's name. The default is baseline@1.
  namespace:
    description: The namespace of objects that name none.
  fail-on:
    description: The weakest action that fails the step, deny or warn.
    default: deny
runs:
  using: composite
  steps:
    # Inputs go through the environment, so that the shell never reads one as code.
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_RENDER: ${{ inputs.render }}
        INPUT_STATE: ${{ inputs.state }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_NAMESPACE: ${{ inputs.namespace }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
