apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicyTest
policy: policy.yaml
state: cluster.yaml
cases:
  - name: a Service range outside the Neutron subnet is refused
    input: kubeadm-config.yaml
    expect: {verdict: deny, rules: [service-range-unrouted]}
  - name: a Service inside the subnet passes
    input: checkout.yaml
    expect: {verdict: pass}
