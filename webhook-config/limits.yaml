# Generated from helm/kube-reachguard by `npm run manifests`.
# RBAC says which objects the guard may write; this says what it may write in them. Without it, a compromised
# guard could point a webhook at Secrets. It fails closed, has no parameter that could go missing, and applies to nobody else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kube-reachguard-limits
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        operations: [CREATE, UPDATE]
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services, secrets]
        resourceNames: [kube-reachguard-self-test, kube-reachguard-self-signed]
        operations: [CREATE, UPDATE]
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        resources: [leases]
        operations: [CREATE]
  matchConditions:
    - name: by-the-guard
      expression: request.userInfo.username == 'system:serviceaccount:kube-reachguard:kube-reachguard'
  variables:
    # As plain maps, so that a comparison covers fields that later versions of Kubernetes add.
    - name: new
      expression: dyn(object)
    - name: old
      expression: dyn(oldObject)
    - name: hooks
      expression: variables.new.?webhooks.orValue([])
    - name: isOwn
      expression: >-
        request.resource.group == 'admissionregistration.k8s.io' &&
        request.name in ['kube-reachguard', 'zzzz-kube-reachguard']
  validations:
    - message: the guard may register webhooks only on the API group reachguard.dev
      reason: Forbidden
      expression: |-
        variables.isOwn || variables.hooks.all(w, w.?rules.orValue([]).all(r, r.apiGroups == ['reachguard.dev']))
    - message: the guard may write its self-test objects only in dry runs
      reason: Forbidden
      expression: request.name != 'kube-reachguard-self-test' || request.?dryRun.orValue(false)
    - message: the guard may change only caBundle and its Service's path in its own webhook configurations
      reason: Forbidden
      expression: |-
        !variables.isOwn || (
          oldObject != null &&
          ['labels', 'annotations', 'ownerReferences'].all(k, variables.new.metadata[?k] == variables.old.metadata[?k]) &&
          variables.hooks.map(w, w.name) == variables.old.?webhooks.orValue([]).map(w, w.name) &&
          variables.hooks.all(w, variables.old.webhooks.exists(o,
            size(w) == size(o) &&
            w.all(k, k == 'clientConfig' || w[?k] == o[?k]) &&
            [w, o].all(either,
              either.clientConfig.all(k, k in ['caBundle', 'service'] || w.clientConfig[?k] == o.clientConfig[?k]) &&
              either.clientConfig.?service.orValue({}).all(k,
                k == 'path' || w.clientConfig.?service[?k] == o.clientConfig.?service[?k])
            )
          ))
        )
    - message: the guard may add no finalizer, which would outlast an uninstall
      reason: Forbidden
      expression: |-
        variables.new.metadata.?finalizers.orValue([]).all(f,
          oldObject != null && f in variables.old.metadata.?finalizers.orValue([]))
    # The controller manager would fill a Secret of the token type with any ServiceAccount's token.
    - message: the guard's Secret must be Opaque
      reason: Forbidden
      expression: request.resource.resource != 'secrets' || variables.new.type == 'Opaque'
    - message: the guard may create only its own Lease
      reason: Forbidden
      expression: >-
        request.resource.resource != 'leases' ||
        variables.new.metadata.name in ['kube-reachguard', 'kube-reachguard-addresses']
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kube-reachguard-limits
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: kube-reachguard-limits
  validationActions: [Deny]
