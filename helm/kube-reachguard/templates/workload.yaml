{{- if not .Values.priorityClassName -}}
# Not system-cluster-critical, which some managed clusters allow only in kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  {{- include "reachguard.metadata" . | nindent 2 }}
value: 1000000000
description: Keeps the admission guard running when nodes are full.
---
{{ end -}}
{{- if eq .Values.placement "control-plane" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "reachguard.namespacedMetadata" . | nindent 2 }}
spec:
  # A node's new pod starts beside the old one, and takes over its ports. If it never gets ready, the old one stays.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
{{- else -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "reachguard.namespacedMetadata" . | nindent 2 }}
spec:
  {{- with .Values.cluster.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    {{- include "reachguard.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: webhook}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "reachguard.namespacedMetadata" . | nindent 2 }}
spec:
  # Neither a single replica nor a broken one ever blocks a node drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "reachguard.selector" . | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "reachguard.namespacedMetadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.cluster.replicas }}
  strategy:
    type: RollingUpdate
    {{- if .Values.cluster.hostNetwork }}
    # There may be no spare node on which the port is free.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
{{- end }}
  selector:
    matchLabels:
      {{- include "reachguard.selector" . | nindent 6 }}
  template:
    {{- include "reachguard.guardPod" . | nindent 4 }}
