# The copy that vcluster makes on the host while its tenant waits for kubectl.
apiVersion: v1
kind: Service
metadata:
  name: cert-manager-webhook-x-cert-manager-x-dev
  namespace: default
  labels:
    vcluster.loft.sh/managed-by: dev
  annotations:
    vcluster.loft.sh/object-name: cert-manager-webhook
    vcluster.loft.sh/object-namespace: cert-manager
    vcluster.loft.sh/block-deletion: "true"
spec:
  clusterIP: 10.108.3.4
  selector:
    app: webhook
  ports:
    - {name: https, port: 443, targetPort: 8443}
