# Generated from helm/kube-reachguard by `npm run manifests`.
apiVersion: v1
kind: Namespace
metadata:
  name: kube-reachguard
  labels:
    # Only for the host network. The pods meet the restricted standard in all else.
    pod-security.kubernetes.io/enforce: privileged
