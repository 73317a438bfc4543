# Generated from helm/kube-reachguard by `npm run manifests`.
# Not system-cluster-critical, which some managed clusters allow only in kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
value: 1000000000
description: Keeps the admission guard running when nodes are full.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
spec:
  # A node's new pod starts beside the old one, and takes over its ports. If it never gets ready, the old one stays.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: kube-reachguard
      app.kubernetes.io/component: guard
  template:
    metadata:
      labels:
        app.kubernetes.io/component: guard
        app.kubernetes.io/name: kube-reachguard
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: kube-reachguard
      priorityClassName: "kube-reachguard"
      enableServiceLinks: false
      hostNetwork: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                - key: node-role.kubernetes.io/control-plane
                  operator: Exists
              - matchExpressions:
                - key: node-role.kubernetes.io/controlplane
                  operator: Exists
      containers:
        - name: guard
          image: "kube-reachguard:0.3.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 256Mi
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - name: HOST_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          args:
            - serve
            - --namespace=kube-reachguard
            - --policy=/etc/reachguard/policy/policy.yaml
            - "--apiserver=$(HOST_IP):6443"
            - --bind=127.0.0.1
            - --port=10290
            - --health-bind=$(POD_IP)
            - --health-port=10291
            - --handover=/run/reachguard/ready.sock
            # This pod is in no Service's endpoints, so only the apiserver's open connections have to move.
            - --drain=2
            - --tls-secret=kube-reachguard-self-signed
            - --tls-lifetime=8760h
            # Both names, so that a change of placement needs no new certificate.
            - --tls-name=127.0.0.1
            - --tls-name=kube-reachguard.kube-reachguard.svc
          # No ports are declared, or the scheduler would keep this pod off the node until the old one had gone. The old pod
          # also answers the two probes below until then, so this one asks the new process itself.
          startupProbe:
            exec:
              command: [node, -e, "net.connect('/run/reachguard/ready.sock').end()"]
            periodSeconds: 2
            timeoutSeconds: 10
            # An hour: a restart does not help a guard that waits for its apiserver.
            failureThreshold: 1800
          readinessProbe:
            httpGet: {path: /readyz, port: 10291}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 3
          # /healthz does not depend on the apiserver, so only a stuck process is restarted.
          livenessProbe:
            httpGet: {path: /healthz, port: 10291}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: policy, mountPath: /etc/reachguard/policy, readOnly: true}
            - {name: run, mountPath: /run/reachguard}
      volumes:
        - name: policy
          configMap:
            name: kube-reachguard-policy
        - name: run
          emptyDir: {}
