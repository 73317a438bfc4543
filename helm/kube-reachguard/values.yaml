# control-plane: a host-network DaemonSet beside each apiserver. It needs no ClusterIP and no pod network.
# cluster: a Deployment behind a Service, for managed clusters and vcluster, which have no control-plane nodes.
placement: control-plane

image:
  # Build the Dockerfile, and push it where your nodes can pull it.
  repository: kube-reachguard
  # The chart's appVersion if empty.
  tag: ""
  # sha256:...; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The fields of a GuardPolicy, such as `mode: warn`. A change takes effect with no restart.
policy: {}

tls:
  # self-signed, cert-manager or secret.
  source: self-signed
  # For self-signed and cert-manager. A certificate is renewed when two thirds of it have passed.
  lifetime: 8760h
  # For cert-manager: an issuer of your own that fills in ca.crt, as {name, kind, group}. If empty, the chart creates one.
  issuerRef: {}
  # For secret: a Secret with tls.crt and tls.key in the release's namespace, and its CA in PEM.
  secretName: ""
  caBundle: ""

controlPlane:
  # Where a pod finds the apiserver of its own node. If empty, it uses the ClusterIP of default/kubernetes.
  apiserver: $(HOST_IP):6443

cluster:
  replicas: 2
  # Set this if the apiserver cannot reach pod addresses, as on EKS with an overlay CNI.
  hostNetwork: false
  # An address for the guard's Service, if only a part of the Service range is routed.
  clusterIP: ""

# On the host network, these are ports of the node.
ports:
  webhook: 10290
  health: 10291

webhook:
  # The longest that a write waits for a guard that hangs. Then it is admitted.
  timeoutSeconds: 3
  # Show the guard new, changed and deleted Deployments, StatefulSets and DaemonSets. If false, it misses the deletion
  # of a webhook's workload, and may learn of a new one too late to judge a webhook in the same apply.
  workloads: true

probe:
  # If false, the guard judges by objects alone, connects to no backend, and gets no RBAC permissions on the canary.
  enabled: true

selfTest:
  # A hook that makes an install or upgrade wait until the guard enforces, or fails it and says why.
  enabled: true
  timeoutSeconds: 120

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap with a Grafana dashboard, labelled for Grafana's sidecar. It needs no CRD.
  dashboard: false
  # The URL at which your team reads docs/alerts.md. If set, each alert links to its section there.
  runbookUrl: ""
  # Labels for all three, so that your Prometheus and Grafana select them.
  labels: {}

resources:
  requests:
    cpu: 50m
    memory: 256Mi
  limits:
    memory: 1Gi

# If empty, the chart creates a class with the highest priority that a user may give.
priorityClassName: ""
# If empty under placement control-plane, the usual control-plane labels select the nodes.
nodeSelector: {}
# For placement cluster. Under control-plane, every taint is tolerated.
tolerations: []
podAnnotations: {}
podLabels: {}
