apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicyTest
state: ../../1-ovn-kubernetes/cluster.yaml
cases:
  - name: on the host, an unrouted copy is refused under the tenant's names
    input: synced-service.yaml
    expect: {verdict: deny, rules: [service-ip-unrouted]}
