{{- if ne (.Values.policy.allocation | default "auto") "apiserver" }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # These run in the order of their names. Called last, the guard cannot clash with what another webhook sets.
  name: zzzz-kube-reachguard
  {{- include "reachguard.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: allocation.reachguard.dev
    {{- include "reachguard.call" (list . "/mutate") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
    matchConditions:
      # An update can allocate an address too: when an ExternalName changes type, or a Service becomes dual-stack.
      - name: may-need-an-address
        expression: >-
          object.spec.type != 'ExternalName' &&
          (request.operation == 'CREATE' || oldObject.spec.type == 'ExternalName' ||
          (object.spec.?ipFamilyPolicy.orValue('') in ['PreferDualStack', 'RequireDualStack'] &&
          size(oldObject.spec.?clusterIPs.orValue([])) < 2))
{{- end }}
