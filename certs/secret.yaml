# Generated from helm/kube-reachguard by `npm run manifests`.
# cert-manager fills this in. The chart creates it so that an uninstall removes it.
apiVersion: v1
kind: Secret
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard-tls
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
---
# cert-manager fills this in. The chart creates it so that an uninstall removes it.
apiVersion: v1
kind: Secret
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard-ca
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
