# The guard under Flux. Change the two example.com addresses to your own. See docs/gitops.md.
apiVersion: v1
kind: Namespace
metadata:
  name: kube-reachguard
  labels:
    # The default placement uses the host network.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  namespace: kube-reachguard
  name: kube-reachguard
spec:
  interval: 1h
  url: https://git.example.com/kube-reachguard
  ref:
    tag: v0.3.0
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  namespace: kube-reachguard
  name: kube-reachguard
spec:
  interval: 10m
  chart:
    spec:
      chart: helm/kube-reachguard
      sourceRef: {kind: GitRepository, name: kube-reachguard}
  # It needs no ignore rules: the chart leaves out every field that the guard writes.
  driftDetection:
    mode: enabled
  # Never add upgrade.force: it can replace the objects, which would erase the guard's certificate and caBundle.
  values:
    image:
      repository: registry.example.com/kube-reachguard
    policy:
      mode: warn
