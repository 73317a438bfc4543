# Generated from helm/kube-reachguard by `npm run manifests`.
# The gate's parameter. It is a custom resource because a policy whose parameter is a ConfigMap stops seeing updates after a reinstall.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reachabilities.reachguard.dev
  labels:
    app.kubernetes.io/name: kube-reachguard
spec:
  group: reachguard.dev
  scope: Cluster
  names:
    kind: Reachability
    singular: reachability
    plural: reachabilities
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: CNI, type: string, jsonPath: .status.cni }
        - { name: Allocated, type: string, jsonPath: .status.allocated }
        - { name: Routed, type: string, jsonPath: .status.routed }
        - { name: Failing, type: integer, jsonPath: .status.failing }
        - { name: Enforcing, type: string, jsonPath: '.status.conditions[?(@.type=="Enforcing")].status' }
        - { name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Enforcing")].reason' }
        - { name: Valid-Until, type: string, jsonPath: .status.validUntil }
      schema:
        openAPIV3Schema:
          description: >-
            What kube-reachguard knows of the cluster. There is one, named "cluster", and the guard writes it.
            Annotate it reachguard.dev/paused=true to stop every denial.
          type: object
          properties:
            status:
              type: object
              # The maps are atomic so that managedFields does not list each key a second time.
              properties:
                validUntil:
                  description: The gate and the conditions expire at this time. A running leader keeps extending it.
                  type: string
                  format: date-time
                deny:
                  description: Why a new fail-closed webhook on this namespace/name:port is refused.
                  type: object
                  x-kubernetes-map-type: atomic
                  additionalProperties: { type: string }
                warn:
                  description: The warning for a new webhook on this namespace/name:port.
                  type: object
                  x-kubernetes-map-type: atomic
                  additionalProperties: { type: string }
                verified:
                  description: The backends that are probed or predicted to work, and get neither a denial nor a warning.
                  type: object
                  x-kubernetes-map-type: atomic
                  additionalProperties: { type: string }
                unverified:
                  description: What happens to a new fail-closed webhook whose backend is in none of the three maps.
                  type: object
                  properties:
                    action: { type: string }
                    message: { type: string }
                    except:
                      description: A regular expression for the namespace/name pairs that are exempt.
                      type: string
                omitted:
                  description: How many backends did not fit into the maps.
                  type: integer
                leftOut:
                  description: The namespaces with a backend that there was no room for, or "*". Their unverified backends are not denied.
                  type: array
                  items: { type: string }
                provisional:
                  description: The backends whose entry was written during an apply, and until when the leader leaves it alone.
                  type: object
                  x-kubernetes-map-type: atomic
                  additionalProperties: { type: string }
                repairs:
                  description: The denied backends that a write may have repaired, and until when they only draw a warning.
                  type: object
                  x-kubernetes-map-type: atomic
                  additionalProperties: { type: string }
                deleted:
                  description: The last Services that were deleted, as namespace/name, and until when each may come back with any address.
                  type: object
                  x-kubernetes-map-type: atomic
                  additionalProperties: { type: string }
                recent:
                  description: The likely backends that were given an unrouted address in the last minute.
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                verdicts:
                  description: The probe result of each backend, for the other replicas and the command line.
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                failedCalls:
                  description: What the apiservers' counters last showed of each webhook with a failed call, for the command line.
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                survey:
                  description: The state of probing, and whether each sampled node's pods answer.
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                policy:
                  description: A digest of the policy that the leader has in force.
                  type: string
                cni: { type: string }
                allocated:
                  description: The ranges from which the apiserver allocates ClusterIPs.
                  type: string
                routed:
                  description: The ranges of ClusterIPs that the network routes.
                  type: string
                failing:
                  description: How many backends in use the apiserver cannot call, or cannot always call.
                  type: integer
                findings:
                  description: The first findings of the last audit.
                  type: array
                  items: { type: string }
                unknown:
                  description: What the last audit could not check.
                  type: array
                  items: { type: string }
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string }
                      reason: { type: string }
                      message: { type: string }
                      lastTransitionTime: { type: string, format: date-time }
