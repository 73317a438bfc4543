# Generated from helm/kube-reachguard by `npm run manifests`.
# The plain manifests, with certificates from cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions:
  order: fifo
resources:
  - ../webhook-config
  - secret.yaml
  - certificate.yaml
  - issuer.yaml
patches:
  - target:
      kind: Secret
      name: kube-reachguard-self-signed
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Secret
      metadata:
        name: kube-reachguard-self-signed
  - target:
      kind: ClusterRole
      name: kube-reachguard
    patch: |
      - op: replace
        path: /rules
        value:
          - apiGroups:
              - ""
            resources:
              - configmaps
            resourceNames:
              - antrea-config
              - canal-config
              - cilium-config
              - cluster-autoscaler-status
              - kube-flannel-cfg
              - kubeadm-config
              - kuryr-config
              - ovn-config
              - ovnkube-config
            verbs:
              - list
              - watch
          - apiGroups:
              - ""
            resources:
              - namespaces
              - nodes
              - pods
              - services
            verbs:
              - list
              - watch
          - apiGroups:
              - admissionregistration.k8s.io
            resources:
              - mutatingwebhookconfigurations
              - validatingwebhookconfigurations
            verbs:
              - list
              - watch
          - apiGroups:
              - apiextensions.k8s.io
            resources:
              - customresourcedefinitions
            verbs:
              - list
              - watch
          - apiGroups:
              - apiregistration.k8s.io
            resources:
              - apiservices
            verbs:
              - list
              - watch
          - apiGroups:
              - apps
            resources:
              - daemonsets
              - deployments
              - statefulsets
            verbs:
              - list
              - watch
          - apiGroups:
              - cilium.io
            resources:
              - ciliumclusterwidenetworkpolicies
              - ciliumnetworkpolicies
            verbs:
              - list
              - watch
          - apiGroups:
              - config.openshift.io
            resources:
              - networks
            resourceNames:
              - cluster
            verbs:
              - list
              - watch
          - apiGroups:
              - crd.projectcalico.org
            resources:
              - felixconfigurations
            resourceNames:
              - default
            verbs:
              - list
              - watch
          - apiGroups:
              - crd.projectcalico.org
            resources:
              - globalnetworkpolicies
              - ippools
              - networkpolicies
              - networksets
              - tiers
            verbs:
              - list
              - watch
          - apiGroups:
              - discovery.k8s.io
            resources:
              - endpointslices
            verbs:
              - list
              - watch
          - apiGroups:
              - networking.k8s.io
            resources:
              - networkpolicies
              - servicecidrs
            verbs:
              - list
              - watch
          - apiGroups:
              - operator.tigera.io
            resources:
              - installations
            resourceNames:
              - default
            verbs:
              - list
              - watch
          - apiGroups:
              - projectcalico.org
            resources:
              - felixconfigurations
            resourceNames:
              - default
            verbs:
              - list
              - watch
          - apiGroups:
              - projectcalico.org
            resources:
              - ippools
            verbs:
              - list
              - watch
          - apiGroups:
              - reachguard.dev
            resources:
              - reachabilities
            verbs:
              - list
              - watch
          - apiGroups:
              - security.istio.io
            resources:
              - peerauthentications
            verbs:
              - list
              - watch
          - apiGroups:
              - reachguard.dev
            resources:
              - reachabilities
            verbs:
              - get
              - create
          - apiGroups:
              - reachguard.dev
            resources:
              - reachabilities/status
            resourceNames:
              - cluster
            verbs:
              - patch
          - apiGroups:
              - admissionregistration.k8s.io
            resources:
              - validatingwebhookconfigurations
            resourceNames:
              - kube-reachguard-self-test
            verbs:
              - create
              - patch
          - apiGroups:
              - admissionregistration.k8s.io
            resources:
              - validatingwebhookconfigurations
              - mutatingwebhookconfigurations
            resourceNames:
              - kube-reachguard
              - zzzz-kube-reachguard
            verbs:
              - get
          - apiGroups:
              - admissionregistration.k8s.io
            resources:
              - validatingadmissionpolicies
              - validatingadmissionpolicybindings
            verbs:
              - get
          - nonResourceURLs:
              - /metrics
            verbs:
              - get
          - apiGroups:
              - admissionregistration.k8s.io
            resources:
              - mutatingwebhookconfigurations
            resourceNames:
              - 0-reachguard-canary
            verbs:
              - get
              - create
              - patch
  - target:
      kind: Role
      name: kube-reachguard
    patch: |
      - op: replace
        path: /rules
        value:
          - apiGroups:
              - coordination.k8s.io
            resources:
              - leases
            resourceNames:
              - kube-reachguard
            verbs:
              - get
              - update
          - apiGroups:
              - coordination.k8s.io
            resources:
              - leases
            resourceNames:
              - kube-reachguard-addresses
            verbs:
              - patch
          - apiGroups:
              - coordination.k8s.io
            resources:
              - leases
            verbs:
              - create
          - apiGroups:
              - ""
            resources:
              - services
            resourceNames:
              - kube-reachguard-self-test
            verbs:
              - create
              - patch
          - apiGroups:
              - apps
            resources:
              - daemonsets
              - deployments
            resourceNames:
              - kube-reachguard
            verbs:
              - get
  - target:
      kind: DaemonSet
      name: kube-reachguard
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args
        value:
          - serve
          - --namespace=kube-reachguard
          - --policy=/etc/reachguard/policy/policy.yaml
          - --apiserver=$(HOST_IP):6443
          - --bind=127.0.0.1
          - --port=10290
          - --health-bind=$(POD_IP)
          - --health-port=10291
          - --handover=/run/reachguard/ready.sock
          - --drain=2
          - --tls-cert=/etc/reachguard/tls/tls.crt
          - --tls-key=/etc/reachguard/tls/tls.key
      - op: replace
        path: /spec/template/spec/containers/0/volumeMounts
        value:
          - name: policy
            mountPath: /etc/reachguard/policy
            readOnly: true
          - name: run
            mountPath: /run/reachguard
          - name: tls
            mountPath: /etc/reachguard/tls
            readOnly: true
      - op: replace
        path: /spec/template/spec/volumes
        value:
          - name: policy
            configMap:
              name: kube-reachguard-policy
          - name: run
            emptyDir: {}
          - name: tls
            secret:
              secretName: kube-reachguard-tls
              items:
                - key: tls.crt
                  path: tls.crt
                - key: tls.key
                  path: tls.key
  - target:
      kind: MutatingWebhookConfiguration
      name: zzzz-kube-reachguard
    patch: |
      - op: add
        path: /metadata/annotations/cert-manager.io~1inject-ca-from
        value: kube-reachguard/kube-reachguard
  - target:
      kind: ValidatingWebhookConfiguration
      name: kube-reachguard
    patch: |
      - op: add
        path: /metadata/annotations/cert-manager.io~1inject-ca-from
        value: kube-reachguard/kube-reachguard
