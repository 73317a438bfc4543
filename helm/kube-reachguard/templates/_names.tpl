{{/* Names are fixed: there is one guard to a cluster, and both the program and its RBAC rules name these objects. */}}

{{- define "reachguard.labels" -}}
app.kubernetes.io/name: kube-reachguard
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of a cluster-scoped object named after the guard. */}}
{{- define "reachguard.metadata" -}}
name: kube-reachguard
labels:
  {{- include "reachguard.labels" . | nindent 2 }}
{{- end }}

{{- define "reachguard.namespacedMetadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "reachguard.metadata" . }}
{{- end }}

{{- define "reachguard.selector" -}}
app.kubernetes.io/name: kube-reachguard
app.kubernetes.io/component: guard
{{- end }}
