{{- /* The entries of a configuration that call a Service, each as [name, backend, failurePolicy]. */}}
{{- define "kube-reachguard.gate.entries" -}}
{{ . }}.?webhooks.orValue([])
.filter(w, has(w.clientConfig.service) &&
  w.?rules.orValue([]).exists(r, r.apiGroups != ['reachguard.dev'] || r.resources != ['reachabilities']))
.map(w, [
  string(w.name),
  '%s/%s:%d'.format([w.clientConfig.service.namespace, w.clientConfig.service.name, w.clientConfig.service.port]),
  string(w.failurePolicy)])
{{- end }}

{{- /* Lists the other backends. The message itself explains only the first. */}}
{{- define "kube-reachguard.gate.others" -}}
({{ . }}.all(b, b == {{ . }}[0]) ? '' : ' There is more to say of ' + {{ . }}.filter(b, b != {{ . }}[0])[0] + '.')
{{- end }}

{{- range $action := list "deny" "warn" }}
---
# The apiserver sends no webhook configuration to a webhook, so this policy looks each new backend up in the probe results
# that the guard has published. It decides nothing itself, and admits everything once they expire.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kube-reachguard-{{ $action }}
  labels:
    app.kubernetes.io/name: kube-reachguard
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: reachguard.dev/v1alpha1
    kind: Reachability
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  variables:
    # Entries that match only the guard's own kind are its probes, which may call any backend.
    - name: entries
      expression: |-
        {{- include "kube-reachguard.gate.entries" "object" | nindent 8 }}
    - name: before
      expression: |-
        oldObject == null ? [] :
        {{- include "kube-reachguard.gate.entries" "oldObject" | nindent 8 }}
    # CEL has no clock, but the apiserver stamps each write with the time.
    - name: times
      expression: |-
        oldObject == null ? [object.metadata.creationTimestamp] :
        object.metadata.?managedFields.orValue([]).filter(f, has(f.time)).map(f, f.time)
    - name: fresh
      expression: |-
        has(params.status) && has(params.status.validUntil) && size(variables.times) > 0 &&
        variables.times.all(t, timestamp(t) <= timestamp(params.status.validUntil))
    # An update of an object that has no managedFields bears no time. The entries may have expired, so they only warn.
    - name: undated
      expression: has(params.status) && size(variables.times) == 0
    # Only what this write introduces: not a caBundle patch, and not Fail to Ignore.
    - name: added
      expression: |-
        !variables.fresh && !variables.undated ? [] :
        variables.entries.filter(e, !(e in variables.before) && !([e[0], e[1], 'Fail'] in variables.before))
    - name: warnOnly
      expression: variables.undated || params.metadata.?annotations[?'reachguard.dev/paused'].orValue('') == 'true'
    - name: deny
      expression: params.status.?deny.orValue({})
    - name: warn
      expression: params.status.?warn.orValue({})
    - name: judged
      {{- if eq $action "deny" }}
      expression: variables.added.filter(e, e[1] in variables.deny && e[2] == 'Fail' && !variables.warnOnly).map(e, e[1])
      {{- else }}
      expression: |-
        variables.added.filter(e, e[1] in variables.deny ? e[2] != 'Fail' || variables.warnOnly : e[1] in variables.warn)
        .map(e, e[1])
      {{- end }}
    # A backend that the guard may have left out for lack of room is never denied.
    - name: leftOut
      expression: params.status.?leftOut.orValue([])
    - name: unverified
      expression: |-
        size(variables.added) == 0 || !has(params.status.unverified) ? [] :
        variables.added.filter(e, e[2] == 'Fail').map(e, e[1]).filter(b,
          !(b in variables.deny || b in variables.warn || b in params.status.?verified.orValue({})) &&
          !(has(params.status.unverified.except) && b.substring(0, b.lastIndexOf(':')).matches(params.status.unverified.except)) &&
          (variables.warnOnly || '*' in variables.leftOut || b.substring(0, b.indexOf('/')) in variables.leftOut ?
            'warn' : string(params.status.unverified.action)) == '{{ $action }}')
  validations:
    - expression: size(variables.judged) == 0
      reason: Forbidden
      message: "webhook-unreachable: the apiserver cannot call this webhook's backend; see kubectl get reachability -o yaml"
      messageExpression: |-
        string(variables.judged[0] in variables.deny ? variables.deny[variables.judged[0]] : variables.warn[variables.judged[0]]) +
        {{ include "kube-reachguard.gate.others" "variables.judged" }} +
        (variables.undated ? ' This may be out of date: the update has no managedFields to show its time.' : '')
    # The guard's proof that this policy is bound, and which probe results it sees. It is only ever a dry run.
    - expression: object.metadata.name != 'kube-reachguard-self-test' || !variables.fresh
      reason: Forbidden
      message: "kube-reachguard self-test: the {{ $action }} gate is live"
      messageExpression: |-
        'kube-reachguard self-test: the {{ $action }} gate is live at version ' + string(params.metadata.resourceVersion)
    - expression: size(variables.unverified) == 0
      reason: Forbidden
      message: "webhook-unverified: the guard has no probe result for this webhook's backend yet"
      messageExpression: |-
        string(params.status.unverified.message).replace('{backend}', variables.unverified[0]) +
        {{ include "kube-reachguard.gate.others" "variables.unverified" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kube-reachguard-{{ $action }}
  labels:
    app.kubernetes.io/name: kube-reachguard
spec:
  policyName: kube-reachguard-{{ $action }}
  validationActions: [{{ title $action }}]
  paramRef:
    name: cluster
    parameterNotFoundAction: Allow
{{- end }}
