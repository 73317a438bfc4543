apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: kube-reachguard-policy
  labels:
    {{- include "reachguard.labels" . | nindent 4 }}
data:
  policy.yaml: |
    {{- $head := dict "apiVersion" "reachguard.dev/v1alpha1" "kind" "GuardPolicy" }}
    {{- merge $head .Values.policy | toYaml | nindent 4 }}
