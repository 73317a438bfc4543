apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicyTest
state: cluster.yaml
cases:
  - name: an unrouted Service is refused, and so is the webhook on it
    input: virt-api.yaml
    expect: {verdict: deny, rules: [service-ip-unrouted, webhook-unreachable]}
  - name: the same Service passes at a routed address
    input: virt-api-routed.yaml
    expect: {verdict: pass}
  - name: the mistake is caught before kubeadm init
    input: before-init
    state: []
    expect: {verdict: deny, rules: [service-range-unrouted]}
