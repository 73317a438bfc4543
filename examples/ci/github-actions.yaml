# Put this in .github/workflows/. Change OWNER to the account that holds kube-reachguard, and the paths to your own.
# `reachguard snapshot` writes the state.
name: reachguard
on: pull_request
permissions:
  contents: read
jobs:
  manifests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 24}
      - uses: OWNER/kube-reachguard@v0.3.0
        with:
          paths: examples/1-ovn-kubernetes/virt-api-routed.yaml
          state: examples/1-ovn-kubernetes/cluster.yaml
          policy: examples/team/policy.yaml

  # For a repository that keeps a policy, and has kube-reachguard among its devDependencies.
  policy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 24}
      - run: npm ci
      - run: npx --no reachguard policy lint examples/team/policy.yaml -o github
      - run: npx --no reachguard policy test examples/team/tests
