{{- define "reachguard.monitoringMetadata" -}}
namespace: {{ .Release.Namespace | quote }}
name: kube-reachguard
labels:
  {{- merge (include "reachguard.labels" . | fromYaml) .Values.monitoring.labels | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "reachguard.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "reachguard.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: health
      path: /metrics
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "reachguard.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
