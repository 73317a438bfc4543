apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicyTest
state: cluster.json
cases:
  - name: a new webhook is warned of the node whose pods are out of reach
    input: operator.yaml
    expect: {verdict: warn, rules: [webhook-unverified]}
