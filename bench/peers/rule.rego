# The guard's rule service-ip-unrouted, with the routed range written in.
package system

routed := "10.96.0.0/16"

unrouted contains address if {
	input.request.operation == "CREATE"
	some address in input.request.object.spec.clusterIPs
	address != "None"
	not net.cidr_contains(routed, address)
}

main := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}

response := {"uid": input.request.uid, "allowed": true} if {
	count(unrouted) == 0
} else := {
	"uid": input.request.uid,
	"allowed": false,
	"status": {"code": 403, "message": sprintf("ClusterIP %s is outside %s", [concat(", ", unrouted), routed])},
}
