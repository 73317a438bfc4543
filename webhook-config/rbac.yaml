# Generated from helm/kube-reachguard by `npm run manifests`.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
rules:
  # What the guard watches: `npm run manifests` writes these from its list of resources.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [antrea-config, canal-config, cilium-config, cluster-autoscaler-status, kube-flannel-cfg, kubeadm-config, kuryr-config, ovn-config, ovnkube-config]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [cilium.io]
    resources: [ciliumclusterwidenetworkpolicies, ciliumnetworkpolicies]
    verbs: [list, watch]
  - apiGroups: [config.openshift.io]
    resources: [networks]
    resourceNames: [cluster]
    verbs: [list, watch]
  - apiGroups: [crd.projectcalico.org]
    resources: [felixconfigurations]
    resourceNames: [default]
    verbs: [list, watch]
  - apiGroups: [crd.projectcalico.org]
    resources: [globalnetworkpolicies, ippools, networkpolicies, networksets, tiers]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, servicecidrs]
    verbs: [list, watch]
  - apiGroups: [operator.tigera.io]
    resources: [installations]
    resourceNames: [default]
    verbs: [list, watch]
  - apiGroups: [projectcalico.org]
    resources: [felixconfigurations]
    resourceNames: [default]
    verbs: [list, watch]
  - apiGroups: [projectcalico.org]
    resources: [ippools]
    verbs: [list, watch]
  - apiGroups: [reachguard.dev]
    resources: [reachabilities]
    verbs: [list, watch]
  - apiGroups: [security.istio.io]
    resources: [peerauthentications]
    verbs: [list, watch]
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
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [0-reachguard-canary]
    verbs: [get, create, patch]
  # For caBundle, and for the token in a Service's path.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [kube-reachguard, zzzz-kube-reachguard]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-reachguard}
subjects:
  - kind: ServiceAccount
    namespace: "kube-reachguard"
    name: kube-reachguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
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
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [kube-reachguard-self-signed]
    verbs: [get, create, patch]
---
# Events about cluster-scoped objects live in `default`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: default
  name: kube-reachguard-events
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-reachguard}
subjects:
  - kind: ServiceAccount
    namespace: "kube-reachguard"
    name: kube-reachguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: default
  name: kube-reachguard-events
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-reachguard-events}
subjects:
  - kind: ServiceAccount
    namespace: "kube-reachguard"
    name: kube-reachguard
