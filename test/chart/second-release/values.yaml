placement: control-plane
image:
  repository: kube-reachguard
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
policy: {}
tls:
  source: self-signed
  lifetime: 8760h
  issuerRef: {}
  secretName: ""
  caBundle: ""
controlPlane:
  apiserver: $(HOST_IP):6443
cluster:
  replicas: 2
  hostNetwork: false
  clusterIP: ""
ports:
  webhook: 10290
  health: 10291
webhook:
  timeoutSeconds: 3
  workloads: true
probe:
  enabled: true
selfTest:
  enabled: true
  timeoutSeconds: 120
monitoring:
  podMonitor: false
  prometheusRule: false
  dashboard: false
  runbookUrl: docs/alerts.md
  labels: {}
resources:
  requests:
    cpu: 50m
    memory: 224Mi
  limits:
    memory: 1Gi
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}
podLabels: {}
