# The guard under Argo CD. Change the two example.com addresses to your own. See docs/gitops.md.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  namespace: argocd
  name: kube-reachguard
  annotations:
    # The apiserver adds defaults inside the rules of admission policies, which Argo CD's own diff can take for drift.
    argocd.argoproj.io/compare-options: ServerSideDiff=true
  finalizers:
    # Deleting the Application then uninstalls the guard.
    - resources-finalizer.argocd.argoproj.io
spec:
  project: default
  source:
    repoURL: https://git.example.com/kube-reachguard
    targetRevision: v0.3.0
    path: helm/kube-reachguard
    helm:
      valuesObject:
        image:
          repository: registry.example.com/kube-reachguard
        policy:
          mode: warn
  destination:
    server: https://kubernetes.default.svc
    namespace: kube-reachguard
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # Never add Replace=true: each sync would erase the guard's certificate and caBundle.
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
    managedNamespaceMetadata:
      labels:
        # The default placement uses the host network.
        pod-security.kubernetes.io/enforce: privileged
