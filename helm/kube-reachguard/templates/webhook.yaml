apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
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
      - name: changes-type-addresses-or-ports
        expression: >-
          request.operation != 'UPDATE' ||
          object.spec.?type != oldObject.spec.?type ||
          object.spec.?clusterIPs != oldObject.spec.?clusterIPs ||
          object.spec.?ports != oldObject.spec.?ports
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
