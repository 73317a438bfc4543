# Generated from helm/kube-reachguard by `npm run manifests`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions:
  order: fifo
resources:
  - namespace.yaml
  - crd.yaml
  - rbac.yaml
  - limits.yaml
  - state.yaml
  - policy.yaml
  - workload.yaml
  - gate.yaml
  - webhook.yaml
  - allocation.yaml
