# Generated from helm/kube-reachguard by `npm run manifests`.
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard-policy
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
data:
  policy.yaml: |
    apiVersion: reachguard.dev/v1alpha1
    kind: GuardPolicy
