apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicyTest
state: cluster.yaml
cases:
  - name: inside a vcluster, any address from the host passes
    input: service.yaml
    expect: {verdict: pass}
  - name: a webhook on a Service with no selector is not refused
    input: webhook.yaml
    expect: {verdict: warn, rules: [webhook-unverified]}
