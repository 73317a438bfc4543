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
    {{- include "reachguard.otherNamespaces" . | nindent 4 }}
    matchConditions:
      - name: wants-pods
        expression: object.spec.?replicas.orValue(1) > 0
      - name: is-new-or-changes-template-or-scales-from-zero
        expression: >-
          request.operation != 'UPDATE' ||
          oldObject.spec.?replicas.orValue(1) == 0 ||
          object.spec.template != oldObject.spec.template
  - name: stopped-workloads.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [UPDATE, DELETE]
    {{- include "reachguard.otherNamespaces" . | nindent 4 }}
    matchConditions:
      - name: had-replicas
        expression: oldObject.spec.?replicas.orValue(1) > 0
      - name: is-deleted-or-scales-to-zero
        expression: request.operation == 'DELETE' || object.spec.?replicas.orValue(1) == 0
      - name: is-no-cleanup
        expression: >-
          !has(oldObject.metadata.deletionTimestamp) &&
          !(request.userInfo.username in [
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:kube-controller-manager'])
  {{- end }}
  - name: scale.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments/scale, statefulsets/scale]
        operations: [UPDATE]
    {{- include "reachguard.otherNamespaces" . | nindent 4 }}
    matchConditions:
      # A Scale leaves out a count of zero.
      - name: scales-to-zero
        expression: object.?spec.?replicas.orValue(0) == 0 && oldObject.?spec.?replicas.orValue(0) > 0
  - name: evictions.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/eviction]
        operations: [CREATE]
    {{- include "reachguard.otherNamespaces" . | nindent 4 }}
  - name: namespaces.reachguard.dev
    {{- include "reachguard.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [DELETE]
    {{- include "reachguard.otherNamespaces" . | nindent 4 }}
    matchConditions:
      - name: is-not-yet-terminating
        expression: "!has(oldObject.metadata.deletionTimestamp)"
