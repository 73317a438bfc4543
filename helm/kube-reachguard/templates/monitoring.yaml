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
    - path: /metrics
      {{- if eq .Values.placement "control-plane" }}
      # These pods declare no port. One rule is for IPv6, and one for IPv4.
      relabelings:
        {{- range $regex, $host := dict "([0-9.]+)" "$1" "(.*:.*)" "[$1]" }}
        - sourceLabels: [__meta_kubernetes_pod_ip]
          action: replace
          regex: {{ quote $regex }}
          targetLabel: __address__
          replacement: "{{ $host }}:{{ $.Values.ports.health }}"
        {{- end }}
      {{- else }}
      port: health
      {{- end }}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "reachguard.monitoringMetadata" . | nindent 2 }}
spec:
  {{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
  {{- $runbook := .Values.monitoring.runbookUrl }}
  {{- /* --reuse-values brings back the default of 0.2.0, a path that no browser can open. */}}
  {{- if and $runbook (ne $runbook "docs/alerts.md") }}
  {{- range $alerts.groups }}
  {{- range .rules }}
  {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $runbook (lower .alert)) }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: kube-reachguard-dashboard
  labels:
    {{- $own := include "reachguard.labels" . | fromYaml }}
    {{- merge $own .Values.monitoring.labels (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  kube-reachguard.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
