# yaml-language-server: $schema=../../../schema/guard-policy-test.schema.json
apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicyTest
policy: ../policy.yaml
state: [../../1-ovn-kubernetes/cluster.yaml, cluster.yaml]
cases:
  - name: a legacy Service is recorded, not refused
    input: legacy-service.yaml
    at: 2027-06-30
    expect: {verdict: audit, rules: [service-ip-unrouted]}
  - name: the exemption runs out
    input: legacy-service.yaml
    at: 2027-07-01
    expect: {verdict: deny, rules: [service-ip-unrouted]}
  - name: a fail-closed webhook must wait until its backend is verified
    input: new-webhook.yaml
    expect: {verdict: deny, rules: [webhook-unverified]}
  - name: a headless Service needs no route
    input: {apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop}, spec: {clusterIP: None}}
    expect: {verdict: pass}
