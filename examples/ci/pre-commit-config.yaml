# Save this as .pre-commit-config.yaml. Change the URL to where you keep kube-reachguard, and the paths to your own.
repos:
  - repo: https://git.example.com/kube-reachguard
    rev: v0.3.0
    hooks:
      - id: reachguard-check
        args:
          - examples/1-ovn-kubernetes/virt-api-routed.yaml
          - --state=examples/1-ovn-kubernetes/cluster.yaml
          - --policy=examples/team/policy.yaml
