# Generated from helm/kube-reachguard by `npm run manifests`.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard-root
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
spec:
  ca:
    secretName: kube-reachguard-ca
