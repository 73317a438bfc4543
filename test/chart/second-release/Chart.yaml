apiVersion: v2
name: kube-reachguard
description: Refuses ClusterIPs that the CNI does not route, and webhooks that the apiserver cannot reach
type: application
version: 0.2.0
appVersion: 0.2.0
# The first with a webhook's matchConditions.
kubeVersion: ">=1.28.0-0"
keywords: [admission-webhook, cni, kubeadm, ovn-kubernetes]
