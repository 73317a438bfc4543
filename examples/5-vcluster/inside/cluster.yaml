# A tenant sees made-up nodes, addresses from the host's range, and Services with no selector.
apiVersion: v1
kind: Namespace
metadata:
  name: cert-manager
---
apiVersion: v1
kind: Node
metadata:
  name: w1
  labels:
    vcluster.loft.sh/fake-node: "true"
---
apiVersion: v1
kind: Service
metadata:
  name: cert-manager-webhook
  namespace: cert-manager
spec:
  clusterIP: 10.108.3.4
  ports:
    - {name: https, port: 443, targetPort: 8443}
