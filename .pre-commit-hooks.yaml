- id: reachguard-check
  name: reachguard check
  description: Finds unrouted ClusterIPs and unreachable webhooks in manifests, overlays and charts.
  language: node
  entry: reachguard check
  # A webhook is judged with its Service, and a patch with its base. pre-commit would pass only the changed ones, and in
  # several batches, so the hook takes its folders from `args` instead.
  pass_filenames: false
  args: [.]
  files: (?i)(\.(ya?ml|json|tpl|ini)|(^|/)Kustomization)$
