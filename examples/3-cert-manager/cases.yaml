apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicyTest
state: cluster.json
cases:
  - name: a fail-closed webhook behind a filtered tunnel is refused
    input: webhook.yaml
    expect: {verdict: deny, rules: [webhook-unreachable]}
  - name: a fail-open one only draws a warning
    input: webhook-fail-open.yaml
    expect: {verdict: warn, rules: [webhook-unreachable]}
