import { listed } from "../util/text/phrases.ts";
import { shellCommand } from "../util/text/shell.ts";
import type { FailingPod, Failure } from "./failure.ts";

/**
 * When a cause may deny a new fail-closed webhook. Until then it only warns.
 * - `on-probe`: as soon as probes prove it. Waiting for pods to start would not fix it.
 * - `after-startup-grace`: once probes have shown it for `probe.startupGrace`, since a starting pod can look the same.
 * - `on-objects`: only when the cluster's objects prove it, never on a probe alone.
 */
export type Denial = "on-probe" | "after-startup-grace" | "on-objects" | "never";

/**
 * What would show that a failure is over. Where something cheaper would, the canary is sent less often.
 * - `path`: only a connection that takes the apiserver's path.
 * - `backend`: a direct connection from anywhere, as the fault is in the server itself.
 * - `objects`: a change to the cluster's objects.
 */
export type Retry = "path" | "backend" | "objects";

/** The words for one failure. */
export interface Wording {
  /** Completes "The apiserver cannot call shop/checker:443: …". No full stop. */
  readonly why: string;
  readonly evidence?: readonly string[];
  /** Replaces the cause's general fix with one that names what to change. */
  readonly fix?: string | undefined;
}

export interface CauseEntry {
  /** What the cause means, and its general fix, in whole sentences for an operator. */
  readonly meaning: string;
  readonly fix: string;
  readonly denies: Denial;
  readonly retry: Retry;
  readonly describe: (failure: Failure) => Wording;
}

function logsCommand({ namespace, name }: FailingPod): string {
  return shellCommand`kubectl logs -n ${namespace} ${name}`;
}

/** Names the pod, and the port that it declares if the call goes to another. */
function fixForClosedPort({ pod, port, service }: Failure): string | undefined {
  if (!pod) return undefined;
  const closed = `Nothing listens on port ${port} in pod ${pod.namespace}/${pod.name}.`;
  if (!service || pod.ports.length === 0 || pod.ports.includes(port))
    return `${closed} Check which port the server listens on, and that it does not listen on localhost only: \`${logsCommand(pod)}\`.`;
  const choice = pod.ports.length === 1 ? pod.ports[0] : "the one that serves HTTPS";
  return `${closed} The pod declares ${listed(pod.ports.map(String))}: set the Service's targetPort to ${choice}.`;
}

/** What a server does in place of answering, by symptom. */
const HANDLER_ERRORS: Partial<Record<string, string>> = {
  closed: "closes the connection",
  interrupted: "closes the connection",
  "invalid-review": "sends no valid review",
  "no-review": "closes the connection or sends no valid review",
};

/** Symptoms that have no cause of their own, but still say what is wrong. */
const TELLING_SYMPTOMS: Partial<Record<string, Wording>> = {
  unresolved: {
    why: "the name of its host cannot be resolved",
    fix: "Correct the name, or add it to the DNS that the apiserver's own host uses.",
  },
  "client-certificate": {
    why: "the server demands a client certificate, and the apiserver has none that it accepts",
    fix: "Stop the server demanding one, or give the apiserver one in its --admission-control-config-file.",
  },
  "tls-alert": {
    why: "the server refuses the TLS handshake",
    fix: "Read the server's logs. Check that it has loaded a certificate, and which TLS versions and client certificates it accepts.",
  },
};

const WRONG_PATH =
  "Set the path in clientConfig to one that the server serves. After an upgrade, check that the configuration and the image are of the same version.";
const WRONG_API =
  "Check that spec.service names the server of this API, and that its image still serves this group and version. If an upgrade dropped the version, save and delete the APIService.";

/** Every reason why the apiserver cannot call a backend. The names are public: add to them, but never remove one. */
export const CAUSES = {
  "service-ip-unrouted": {
    meaning:
      "The Service's ClusterIP is outside the range that the CNI routes, so the apiserver's host cannot reach it.",
    fix: "Recreate the Service with a spec.clusterIP in the routed range, or set failurePolicy: Ignore. `reachguard fix` recreates it and keeps the objects that it owns, which a plain delete removes.",
    denies: "on-objects",
    retry: "objects",
    describe: ({ unrouted }) =>
      unrouted
        ? {
            why: `its ClusterIP ${unrouted.clusterIP} is outside ${unrouted.ranges}, the range that ${unrouted.router} routes`,
            evidence: [`routed ${unrouted.ranges} (${unrouted.source})`],
            fix: `Recreate the Service with a spec.clusterIP in ${unrouted.ranges}, or set failurePolicy: Ignore. This moves it after asking, and keeps what it owns: \`reachguard fix --apply --backup before.json\`.`,
          }
        : { why: "its ClusterIP is outside the range that the CNI routes" },
  },
  "service-missing": {
    meaning:
      "The Service that the apiserver is told to call does not exist. An unfinished uninstall often leaves this.",
    fix: "Create the Service, or correct its name. If its product was uninstalled, save and delete the webhook configuration or APIService. Keep a CRD: every object of its kind would go with it.",
    denies: "on-objects",
    retry: "path",
    describe: ({ service }) => ({
      why: "there is no such Service",
      fix: `Create the Service ${service}, or correct the name.`,
    }),
  },
  "port-missing": {
    meaning: "The Service exists, but does not have the port that the apiserver is told to call.",
    fix: "Name one of the Service's own ports (not a targetPort) in clientConfig.service.port, or add the port to it.",
    denies: "on-objects",
    retry: "path",
    describe: ({ port }) => ({
      why: `the Service has no port ${port}`,
      fix: `Name one of the Service's own ports (not a targetPort) in clientConfig.service.port, or add port ${port} to it.`,
    }),
  },
  "service-type": {
    meaning:
      "The apiserver cannot call this type of Service: a headless one, or an ExternalName if it runs with --enable-aggregator-routing.",
    fix: "Put the webhook behind a Service that has a ClusterIP.",
    denies: "never",
    retry: "path",
    describe: () => ({ why: "it cannot connect to a Service of this type" }),
  },
  "no-endpoints": {
    meaning: "The Service has no ready endpoint. Either it selects no pod, or none of its pods is Ready on that port.",
    fix: "Start the webhook's pods, or correct the Service's selector.",
    denies: "on-objects",
    retry: "path",
    describe: () => ({ why: "the Service has no ready endpoint", fix: "Give the Service ready endpoints." }),
  },
  "service-route": {
    meaning: "The backend's pods answer the apiserver, but the Service's ClusterIP does not.",
    fix: "Check that kube-proxy, or the CNI's Service proxy, runs on the apiserver's host, and that the Service range is routed there.",
    denies: "on-probe",
    retry: "path",
    describe: ({ source }) => ({
      why: "its pods answer, but its ClusterIP does not",
      fix: `Check that kube-proxy, or the CNI's Service proxy, runs on ${source.name}, and that the Service range is routed there.`,
    }),
  },
  "pod-network": {
    meaning:
      "The backend's node answers the apiserver, but no pod on it does. Often a firewall drops the CNI's tunnel.",
    fix: "Let the CNI's tunnel protocol through between the nodes' subnets, or change to one that passes.",
    denies: "on-probe",
    retry: "path",
    describe: ({ node, podsTried, encapsulation }) => {
      const tunnel = encapsulation?.();
      return {
        why: `node ${node} answers, but its pods do not`,
        evidence: [`no pod on ${node} answers (0 of ${podsTried})`, ...(tunnel?.evidence ?? [])],
        fix: tunnel?.fix,
      };
    },
  },
  "port-filtered": {
    meaning: "Packets to the backend's port are dropped, while another port or another pod on the same node answers.",
    fix: "Allow the backend's port from the control plane to the nodes and their pods, in each firewall and security group.",
    denies: "on-probe",
    retry: "path",
    describe: ({ endpoint, port, node, source }) => ({
      why: `packets to ${endpoint} are dropped, while other ports on ${node} answer`,
      fix: `Allow TCP ${port} from ${source.address ?? "the control plane"} to ${node} and its pods, in each firewall and security group on the way.`,
    }),
  },
  "network-policy": {
    meaning:
      "Calls to the backend's pod are dropped or refused, and the network policies that select it do not surely admit the apiserver.",
    fix: "Add an ingress rule for the pod's port with no `from`. Which source the pod sees depends on the CNI, so a narrower rule may not match.",
    denies: "on-probe",
    retry: "path",
    describe: ({ endpoint, port, policies }) => ({
      why: `calls to ${endpoint} are dropped or refused, and no rule of ${policies.length > 0 ? `NetworkPolicy ${listed(policies)}` : "its network policies"} surely admits the apiserver`,
      fix: `Add an ingress rule for TCP ${port} with no \`from\`. Which source the pod sees depends on the CNI, so a narrower rule may not match.`,
    }),
  },
  "connection-refused": {
    meaning: "Packets reach the backend, but nothing listens on the port that is called.",
    fix: "Set the Service's targetPort, or the URL's port, to the server's port. Check that it does not listen on localhost only.",
    denies: "after-startup-grace",
    retry: "backend",
    describe: (failure) => ({ why: `nothing listens at ${failure.endpoint}`, fix: fixForClosedPort(failure) }),
  },
  "tls-stall": {
    meaning: "The backend accepts the TCP connection, but the TLS handshake never finishes.",
    fix: "Check whether the server hangs. If not, large packets are being lost: lower the pod network's MTU.",
    denies: "on-probe",
    retry: "backend",
    describe: ({ endpoint }) => ({ why: `${endpoint} accepts the connection, but the TLS handshake never finishes` }),
  },
  "not-tls": {
    meaning: "Something listens on the port that is called, but it does not speak TLS.",
    fix: "Call the server's HTTPS port: the apiserver never calls a webhook over plain HTTP.",
    denies: "after-startup-grace",
    retry: "backend",
    describe: ({ endpoint }) => ({ why: `${endpoint} does not speak TLS` }),
  },
  // No certificate fault denies, because the write, or the patch that follows it, may bring the right CA.
  "certificate-untrusted": {
    meaning: "The path works, but the backend's certificate is not signed by any CA in the caBundle.",
    fix: "Set caBundle to the CA that signed the certificate, or find out why the CA injector has not done so.",
    denies: "never",
    retry: "path",
    describe: () => ({ why: "no CA in the caBundle signed its certificate" }),
  },
  "certificate-name": {
    meaning: "The path works, but the backend's certificate is not valid for the name that the apiserver calls.",
    fix: "Issue the certificate with NAME.NAMESPACE.svc, or the URL's host, among its subject alternative names.",
    denies: "never",
    retry: "path",
    describe: ({ host }) => ({
      why: "its certificate is for another name",
      fix: `Issue it with ${host} among its subject alternative names.`,
    }),
  },
  "certificate-expired": {
    meaning: "The path works, but the backend's certificate has expired, or is not yet valid.",
    fix: "Renew the certificate, and have the backend load it.",
    denies: "never",
    retry: "path",
    describe: () => ({ why: "its certificate has expired, or is not yet valid" }),
  },
  proxy: {
    meaning: "The apiserver sends the call to its HTTPS_PROXY, and the proxy does not reach the backend.",
    fix: "Add .svc, the Service range and the pod range (or the URL's host) to the apiserver's NO_PROXY.",
    denies: "on-probe",
    retry: "path",
    describe: ({ service, host, proxy }) => ({
      why: "the call goes to a proxy, which does not get through",
      evidence: proxy ? [`HTTPS_PROXY is ${proxy.url} (${proxy.source})`] : [],
      fix: service
        ? "Add .svc, the Service range and the pod range to the apiserver's NO_PROXY. Webhooks are matched by name up to Kubernetes 1.36 (.svc.cluster.local does not match); APIServices, and webhooks from 1.37, by address."
        : `Add ${host} to the apiserver's NO_PROXY, or let it through the proxy.`,
    }),
  },
  tunnel: {
    meaning:
      "The control plane reaches the cluster through a tunnel, such as Konnectivity, which does not carry the call.",
    fix: "Check that the Konnectivity agents run. If the control plane cannot reach an overlay network, give the backend hostNetwork.",
    denies: "on-probe",
    retry: "path",
    describe: () => ({ why: "the control plane's tunnel into the cluster does not carry the call" }),
  },
  "overlay-unreachable": {
    meaning:
      "The control plane runs outside the cluster, and has no route to the overlay network that gives pods their addresses.",
    fix: "Give the backend's pods hostNetwork: true, on a port that is free on the nodes.",
    denies: "on-probe",
    retry: "path",
    describe: ({ endpoint }) => ({ why: `${endpoint} is an overlay address, to which the control plane has no route` }),
  },
  "kubelet-port": {
    meaning:
      "The backend's pod shares its node's address, and its port is the kubelet's, so the kubelet answers the call.",
    fix: "Move the server, and the Service's targetPort, to another port, such as 10260.",
    denies: "never",
    retry: "path",
    describe: ({ endpoint }) => ({ why: `${endpoint} is the kubelet's own port` }),
  },
  "mesh-mtls": {
    meaning:
      "An Istio sidecar in front of the backend accepts only the mesh's mutual TLS (STRICT), which the apiserver does not speak.",
    fix: "Set the pod's port to PERMISSIVE in a PeerAuthentication, or exclude it from the sidecar with traffic.sidecar.istio.io/excludeInboundPorts.",
    denies: "never",
    retry: "path",
    describe: () => ({ why: "its Istio sidecar accepts only mutual TLS on that port" }),
  },
  "cluster-dns": {
    meaning: "The url names a Service by its cluster DNS name, and the apiserver does not use the cluster's DNS.",
    fix: "Replace clientConfig.url with clientConfig.service.",
    denies: "never",
    retry: "path",
    describe: () => ({ why: "the apiserver cannot resolve a cluster DNS name" }),
  },
  "apiservice-unavailable": {
    meaning: "The APIService's own Available condition is False: the apiserver's last check of it failed.",
    fix: "Fix what the condition's message names, or save and delete the APIService if its product was uninstalled.",
    denies: "never",
    retry: "path",
    describe: () => ({ why: "its Available condition is False" }),
  },
  // Only real calls show the next five. They come from a user's dry runs, which the guard itself never makes.
  "path-not-found": {
    meaning: "The backend answers, but serves nothing at the path that the apiserver calls (HTTP 404).",
    fix: `For a webhook: ${WRONG_PATH} For an APIService: ${WRONG_API}`,
    denies: "never",
    retry: "objects",
    describe: ({ path, isAPIService }) => ({
      why: `the server answers 404 Not Found for ${path ?? "the path that is called"}`,
      fix: isAPIService ? WRONG_API : WRONG_PATH,
    }),
  },
  "handler-error": {
    meaning:
      "The backend gets the request, but answers with an HTTP error, closes the connection, or sends no valid review.",
    fix: "Read the backend's logs for the error, and restart it or roll it back.",
    denies: "never",
    retry: "backend",
    describe: ({ symptom = "unknown", pod }) => ({
      why: `the server gets the request, but ${HANDLER_ERRORS[symptom] ?? "answers with an HTTP error"}`,
      fix: pod && `Find the error with \`${logsCommand(pod)}\`, then restart the server or roll it back.`,
    }),
  },
  "handler-timeout": {
    meaning: "The connection and the TLS handshake work, but the backend does not answer the request in time.",
    fix: "Find what the handler waits for: a dependency that is down, a lock, or a CPU limit. Raise timeoutSeconds only if it does answer later.",
    denies: "never",
    retry: "backend",
    describe: ({ timeoutSeconds, pod }) => ({
      why: `the server gets the request, but does not answer ${timeoutSeconds ? `within ${timeoutSeconds} s` : "in time"}`,
      fix:
        pod &&
        `Find what the handler waits for with \`${logsCommand(pod)}\`: a dependency that is down, a lock, or a CPU limit.`,
    }),
  },
  mtu: {
    meaning:
      "Small packets reach the backend, but full-sized ones are dropped. The pod network's MTU is larger than the network between the nodes allows.",
    fix: "Lower the CNI's MTU to that of the network between the nodes, less the tunnel's header (VXLAN 50 bytes, IPIP 20, WireGuard 80). Then restart the workloads.",
    denies: "never",
    retry: "path",
    describe: ({ node }) => ({ why: `small packets reach its pods on ${node}, but full-sized ones are dropped` }),
  },
  "packet-loss": {
    meaning: "Some packets to the backend are lost, so calls wait for retransmissions and some time out.",
    fix: "Look for drops between the control plane and the backend's node: interface errors, a saturated link, or a full conntrack table.",
    denies: "never",
    retry: "path",
    describe: ({ node, source }) => ({
      why: `some of the packets to its pods on ${node} are lost`,
      fix: `Look for drops between ${source.name} and ${node}: interface errors (\`ip -s link\`), a saturated link, or a full conntrack table.`,
    }),
  },
  unknown: {
    meaning: "The call fails, and the probes do not show where. The backend's node may be down.",
    fix: "Trace the call from the apiserver's host: run `reachguard doctor --from-host` there.",
    denies: "never",
    retry: "path",
    describe: ({ endpoint, nodeSilent, symptom = "unknown" }) =>
      nodeSilent
        ? {
            why: `neither ${endpoint} nor its node answers`,
            fix: "Check that the node is up, and that the control plane may reach it.",
          }
        : (TELLING_SYMPTOMS[symptom] ?? { why: "nothing shows where the call stops" }),
  },
} satisfies Record<string, CauseEntry>;

export type Cause = keyof typeof CAUSES;
export const CAUSE_NAMES = Object.keys(CAUSES) as readonly Cause[];

export function denialOf(cause: Cause = "unknown"): Denial {
  return CAUSES[cause].denies;
}

export function retryOf(cause: Cause = "unknown"): Retry {
  return CAUSES[cause].retry;
}

/** The words for one failure, with the cause's general fix where it has no more exact one. */
export function describeFailure(
  cause: Cause,
  failure: Failure,
): { readonly why: string; readonly evidence: readonly string[]; readonly fix: string } {
  const entry: CauseEntry = CAUSES[cause];
  const { why, evidence = [], fix = entry.fix } = entry.describe(failure);
  return { why, evidence, fix };
}
