apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kube-reachguard
  {{- include "reachguard.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: services.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE, DELETE]
    matchConditions:
      - name: changes-type-addresses-ports-or-selector
        expression: >-
          request.operation != 'UPDATE' ||
          object.spec.?type != oldObject.spec.?type ||
          object.spec.?clusterIPs != oldObject.spec.?clusterIPs ||
          object.spec.?ports != oldObject.spec.?ports ||
          object.spec.?selector != oldObject.spec.?selector
  - name: servicecidrs.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: ["*"]
        resources: [servicecidrs]
        operations: [CREATE, UPDATE]
  - name: kubeadm-config.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: kube-system
    matchConditions:
      - name: is-kubeadm-config
        expression: object.metadata.name == 'kubeadm-config'
  {{- $cniSettings := .Files.Get "files/cni-settings.yaml" | fromYaml }}
  - name: cni-config.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
    matchConditions:
      - name: is-a-cni-config
        expression: object.metadata.?name.orValue('') in ['{{ join "', '" $cniSettings.configMaps }}']
      - name: changes-data
        expression: request.operation != 'UPDATE' || object.?data != oldObject.?data
  - name: cni-pools.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      {{- range $cniSettings.customResources }}
      - apiGroups: [{{ .group }}]
        apiVersions: ["*"]
        resources: [{{ .plural }}]
        operations: [CREATE, UPDATE]
      {{- end }}
    matchConditions:
      - name: changes-spec
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  - name: networkpolicies.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        resources: [networkpolicies]
        operations: [CREATE, UPDATE, DELETE]
    matchConditions:
      - name: changes-spec
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  {{- /* The value is absent in an upgrade that reuses an earlier release's values. */}}
  {{- if dig "workloads" true .Values.webhook }}
  # Never a denial: the guard only learns from these writes where a webhook's pods will run.
  - name: workloads.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [CREATE, UPDATE]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [{{ .Release.Namespace | quote }}]
    matchConditions:
      - name: wants-pods
        expression: object.spec.?replicas.orValue(1) > 0
      - name: is-new-or-changes-template-or-scales-from-zero
        expression: >-
          request.operation != 'UPDATE' ||
          oldObject.spec.?replicas.orValue(1) == 0 ||
          object.spec.template != oldObject.spec.template
  {{- end }}
