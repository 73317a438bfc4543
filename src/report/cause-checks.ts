import { CAUSES, type Cause } from "../evidence/causes.ts";
import type { CallError } from "../evidence/error-text.ts";
import { shellCommand } from "../util/text/shell.ts";

// The command that tells a cause from the others, or else a probe. None of them changes anything.

type Check = readonly [text: string, command: string];

/** What the text gave, or a placeholder in capitals. */
interface Names {
  readonly namespace: string;
  readonly service: string;
  /** The port on the pod. */
  readonly port: string;
  /** Shows where the call is registered. */
  readonly registration: string;
}

const endpoints = ({ namespace, service }: Names): string =>
  shellCommand`kubectl get endpointslices -n ${namespace} -l ${`kubernetes.io/service-name=${service}`}`;
const logs = ({ namespace, service }: Names): string =>
  shellCommand`kubectl logs -n ${namespace} ${`service/${service}`} --tail=50`;
const getService = ({ namespace, service }: Names): string =>
  shellCommand`kubectl get service -n ${namespace} ${service} -o wide`;
const pods = ({ namespace }: Names): string => shellCommand`kubectl get pods -n ${namespace} -o wide`;
const secrets = ({ namespace }: Names): string => shellCommand`kubectl get secrets,pods -n ${namespace}`;
const PROBE = "reachguard doctor --probe";

const CHECKS: Partial<Record<Cause, (names: Names) => Check>> = {
  "service-ip-unrouted": () => [
    "The ClusterIP is outside the range that the CNI routes. This compares them:",
    "reachguard doctor",
  ],
  "service-missing": (names) => [
    "The Service is gone, as after an unfinished uninstall, if this finds none:",
    getService(names),
  ],
  "port-missing": (names) => ["These are the ports that the Service has:", getService(names)],
  "service-type": (names) => ["The Service needs a CLUSTER-IP here:", getService(names)],
  "no-endpoints": (names) => [
    "No pod is Ready behind the Service, if this lists no ready address:",
    shellCommand`kubectl describe service -n ${names.namespace} ${names.service}`,
  ],
  "service-route": () => [
    "The apiserver's host cannot reach ClusterIPs, if no Service proxy runs on it:",
    "kubectl get pods -n kube-system -o wide",
  ],
  "pod-network": () => [
    "The control plane reaches no pod on the backend's node, if this fails on every pod there:",
    PROBE,
  ],
  "port-filtered": (names) => [
    `A firewall or security group drops ${names.port}, as on a private GKE or EKS cluster. Check that a rule lets the control plane reach the port that this shows:`,
    endpoints(names),
  ],
  "network-policy": ({ namespace, port }) => [
    `A policy shuts the apiserver out, if one here selects the pod and does not open ${port} to every source:`,
    shellCommand`kubectl describe networkpolicies -n ${namespace}`,
  ],
  "connection-refused": (names) => [
    `Nothing listens on ${names.port}, if the server logs another port, or has only just started:`,
    logs(names),
  ],
  "tls-stall": (names) => [
    "The server hangs or is starved of CPU, if its log has stopped or shows handshake errors:",
    logs(names),
  ],
  "not-tls": (names) => [
    "The Service leads to a plain HTTP port, if the port here is not the server's HTTPS port:",
    endpoints(names),
  ],
  "certificate-untrusted": (names) => [
    "A pod that is older than its Secret may still serve the old certificate:",
    secrets(names),
  ],
  "certificate-name": (names) => [
    "The certificate was issued for another name, or the Service selects another server's pods:",
    getService(names),
  ],
  "certificate-expired": (names) => [
    "A pod that is older than its Secret may still serve the old certificate:",
    secrets(names),
  ],
  proxy: () => [
    "The apiserver sends the call to a proxy, if it has HTTPS_PROXY and its NO_PROXY lacks .svc:",
    "kubectl describe pods -n kube-system -l component=kube-apiserver | grep -i _proxy",
  ],
  tunnel: () => [
    "The control plane's tunnel is down, if its agents are not Running:",
    "kubectl get pods -n kube-system -o wide | grep -E 'konnectivity|tunnel'",
  ],
  "overlay-unreachable": (names) => [
    "The pods have overlay addresses, if those here are outside the nodes' network:",
    pods(names),
  ],
  "kubelet-port": (names) => [
    "The node's kubelet answered in place of the pod, if the port here is 10250:",
    endpoints(names),
  ],
  "mesh-mtls": () => [
    "A sidecar demands mutual TLS, if a policy here is STRICT for the backend's pod:",
    "kubectl get peerauthentications -A",
  ],
  "cluster-dns": (names) => [
    "It is registered by a url with a name that only the cluster's DNS knows, if this shows one:",
    names.registration,
  ],
  "apiservice-unavailable": (names) => [
    "Its Available condition has the error behind this one. Paste that into `reachguard why`:",
    names.registration,
  ],
  "path-not-found": (names) => [
    "Compare the path that is registered with those that this version of the server has:",
    names.registration,
  ],
  "handler-error": (names) => [
    "The server fails or crashes on the request, if its log shows an error at that time:",
    logs(names),
  ],
  "handler-timeout": (names) => [
    "The server is slow, if its log shows the request. If it shows none, the call never arrived:",
    logs(names),
  ],
  mtu: () => ["Large packets are lost, if a small call passes and a large one does not. This sends both:", PROBE],
  "packet-loss": () => ["Packets are lost, if only some of many calls fail. This sends many:", PROBE],
  unknown: (names) => ["Something else, which how the call is registered may show:", names.registration],
};

const LIST_TIMEOUTS =
  "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o 'custom-columns=NAME:.metadata.name,TIMEOUTS:.webhooks[*].timeoutSeconds,SERVICES:.webhooks[*].clientConfig.service.name'";

export function checkFor(cause: Cause, error: CallError): { readonly text: string; readonly command: string } {
  if (error.symptom === "request-timeout" && cause === "handler-timeout")
    return { text: "Webhooks hang. Look for timeouts that add up to 30 s or more:", command: LIST_TIMEOUTS };
  const { validity } = error.clues;
  if (validity && validity.clock < validity.limit)
    return {
      text: "Compare the apiserver's clock with yours:",
      command: "kubectl get --raw /version -v=8 2>&1 | grep Date:; date -u",
    };
  const [text, command] = CHECKS[cause]?.(namesIn(error)) ?? [`${CAUSES[cause].meaning} This tests for it:`, PROBE];
  return { text, command };
}

function namesIn({ names, clues: { service, target } }: CallError): Names {
  const [namespace = "NAMESPACE", name = "SERVICE"] = names?.kind === "service" ? names.name.split("/") : [];
  return {
    namespace: service?.namespace ?? namespace,
    service: service?.name ?? name,
    port: target?.isPod ? `port ${target.port}` : "the pod's port",
    registration: registrationOf(names),
  };
}

function registrationOf(names: CallError["names"]): string {
  // An error may give an API's group without its version.
  if (names?.kind === "api")
    return /^v\d[a-z\d]*\./.test(names.name)
      ? shellCommand`kubectl describe apiservice ${names.name}`
      : "kubectl get apiservices | grep -v Local";
  const kinds = names?.kind === "conversion" ? "crds" : "mutatingwebhookconfigurations,validatingwebhookconfigurations";
  return `kubectl get ${kinds} -o yaml | grep -A8 clientConfig: | grep -v caBundle`;
}
