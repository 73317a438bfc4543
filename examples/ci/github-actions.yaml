# For a repository that has kube-reachguard among its devDependencies. Put it in .github/workflows/, and change the
# paths to your own. `reachguard snapshot` writes the state.
name: reachguard
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    env:
      POLICY: examples/team/policy.yaml
      POLICY_TESTS: examples/team/tests
      STATE: examples/1-ovn-kubernetes/cluster.yaml
      MANIFESTS: examples/1-ovn-kubernetes/virt-api-routed.yaml
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 24}
      - run: npm ci
      - name: Check the policy
        run: |
          npx --no reachguard policy lint "$POLICY" -o github
          npx --no reachguard policy test "$POLICY_TESTS"
      - name: Check the manifests
        run: npx --no reachguard check "$MANIFESTS" --state "$STATE" --policy "$POLICY" -o github
