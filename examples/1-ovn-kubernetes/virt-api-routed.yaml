apiVersion: v1
kind: Service
metadata:
  name: virt-api
  namespace: kubevirt
spec:
  clusterIP: 10.96.0.71
  selector:
    app: virt-api
  ports:
    - {name: https, port: 443, targetPort: 8443}
