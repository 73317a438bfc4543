# Generated from helm/kube-reachguard by `npm run manifests`.
apiVersion: v1
kind: Secret
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard-self-signed
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
type: Opaque
---
# The guard fills these in. They are shipped empty so that an uninstall removes them.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
---
# Replicas claim here the addresses that they give to new Services.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard-addresses
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
---
# Helm 4 deletes webhook configurations first, when the guard could still recreate this one. It deletes a List last.
apiVersion: v1
kind: List
metadata:
  name: 0-reachguard-canary
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: 0-reachguard-canary
      labels:
        app.kubernetes.io/name: kube-reachguard
        app.kubernetes.io/version: "0.3.0"
