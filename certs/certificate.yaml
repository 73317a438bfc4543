# Generated from helm/kube-reachguard by `npm run manifests`.
# A CA that outlives the serving certificate, and keeps its key, so the apiserver still trusts the guard after a renewal,
# though the new caBundle and the pods' new files arrive at different times.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard-ca
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
spec:
  isCA: true
  commonName: kube-reachguard-ca
  secretName: kube-reachguard-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: kube-reachguard-root}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  namespace: "kube-reachguard"
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
spec:
  secretName: kube-reachguard-tls
  duration: 8760h
  dnsNames:
    - kube-reachguard.kube-reachguard.svc
  ipAddresses: [127.0.0.1]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    kind: Issuer
    name: kube-reachguard
