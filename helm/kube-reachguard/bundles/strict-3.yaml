# The bundle strict@3, written out. It is built in: `extends: strict@3` needs no file.
apiVersion: reachguard.dev/v1alpha1
kind: GuardPolicy
mode: enforce
rules:
  kubeadm-config-invalid: deny
  service-range-unrouted: deny
  service-range-strands: deny
  kubeadm-config-drift: warn
  pod-range-mismatch: deny
  pod-range-exhausted: warn
  range-overlap: deny
  service-ip-unrouted: deny
  pod-network-unreachable: warn
  webhook-unreachable: deny
  webhook-failing: warn
  webhook-unverified: deny
  webhook-degraded: warn
  webhook-slow: warn
  webhook-deadlock: warn
  webhook-bypassed: warn
  webhook-certificate-expiring: warn
  webhook-backend-broken: warn
  webhook-backend-stopped: deny
  webhook-backend-removed: warn
network:
  resolveKuryr: false
allocation: auto
probe:
  startupGrace: 5m
  required: false
