# yaml-language-server: $schema=../../schema/guard-policy.schema.json
apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicy
extends: strict@1
rules:
  webhook-backend-removed: deny
probe:
  backends: [shop/checker:443]
exemptions:
  - rules: [service-ip-unrouted]
    namespaces: [legacy-*]
    reason: only pods call these
    expires: 2027-06-30
