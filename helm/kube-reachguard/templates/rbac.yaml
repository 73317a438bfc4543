{{- define "reachguard.subjects" -}}
subjects:
  - kind: ServiceAccount
    namespace: {{ .Release.Namespace | quote }}
    name: kube-reachguard
{{- end -}}
{{- $selfSigned := eq .Values.tls.source "self-signed" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "reachguard.namespacedMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "reachguard.metadata" . | nindent 2 }}
rules:
  {{- .Files.Get "files/read-rules.yaml" | trim | nindent 2 }}
  # Without permission to update the object itself, the guard cannot lift a pause.
  - apiGroups: [reachguard.dev]
    resources: [reachabilities]
    verbs: [get, create]
  - apiGroups: [reachguard.dev]
    resources: [reachabilities/status]
    resourceNames: [cluster]
    verbs: [patch]
  # A server-side apply names its object, so even `create` is limited to these names.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [kube-reachguard-self-test]
    verbs: [create, patch]
  # The self-test reads the guard's own configurations and its gate.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [kube-reachguard, zzzz-kube-reachguard]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get]
  # The apiserver's counts of its calls to each webhook.
  - nonResourceURLs: [/metrics]
    verbs: [get]
  {{- if .Values.probe.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [0-reachguard-canary]
    verbs: [get, create, patch]
  {{- end }}
  {{- if or $selfSigned (eq .Values.placement "cluster") }}
  # For caBundle, and for the token in a Service's path.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [kube-reachguard, zzzz-kube-reachguard]
    verbs: [patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "reachguard.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-reachguard}
{{ include "reachguard.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "reachguard.namespacedMetadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-reachguard]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-reachguard-addresses]
    verbs: [patch]
  # RBAC cannot limit a plain create by name. The policy kube-reachguard-limits does.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kube-reachguard-self-test]
    verbs: [create, patch]
  # The install hook waits for the rollout.
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    resourceNames: [kube-reachguard]
    verbs: [get]
  {{- if $selfSigned }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kube-reachguard-self-signed]
    verbs: [get, create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "reachguard.namespacedMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-reachguard}
{{ include "reachguard.subjects" . }}
---
# Events about cluster-scoped objects live in `default`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: default
  name: kube-reachguard-events
  labels:
    {{- include "reachguard.labels" . | nindent 4 }}
rules:
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: default
  name: kube-reachguard-events
  labels:
    {{- include "reachguard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-reachguard-events}
{{ include "reachguard.subjects" . }}
