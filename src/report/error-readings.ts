import { CAUSES, type Cause } from "../evidence/causes.ts";
import type { Clues } from "../evidence/clues.ts";
import type { CallError } from "../evidence/error-text.ts";
import type { Symptom } from "../evidence/symptoms.ts";
import { timestampOf } from "../kube/metadata.ts";
import { formatDuration, listed } from "../util/text/phrases.ts";

// What an error's text proves, and what it rules out.

interface Reading {
  /** Completes "The call failed: …". No full stop. */
  readonly happened: string;
  /** In whole sentences. */
  readonly notes: readonly string[];
}

const NOT_SENT = "The apiserver sent nothing, so this is no fault of the network, DNS or a certificate.";
const NO_TLS = "TLS never began, so this is no fault of a certificate or of the webhook's code.";
const PATH_WORKS = "A TLS server answered, so the Service, its endpoints and the network work.";
const TLS_WORKS = "The server got the request, so the Service, the network and the certificate work.";
const CONNECTED = "The connection was made, so no firewall or missing route blocks it.";
const NO_REFUSAL =
  "A bad certificate, a closed port and a missing Service each fail at once with another error, so it is none of those.";

const serviceOf = ({ service }: Clues): string =>
  service ? `Service ${service.namespace}/${service.name}` : "its Service";
const targetOf = ({ target }: Clues): string => (target ? `${target.address}:${target.port}` : "the backend");
const inTime = ({ timeoutSeconds }: Clues): string => (timeoutSeconds ? `within ${timeoutSeconds} s` : "in time");

type Entry = readonly [happened: string, ruledOut?: string];

/** Denials are no failed calls, and only the counters give `no-review`. */
const READINGS: Partial<Record<Symptom, (clues: Clues) => Entry>> = {
  "certificate-expired": (clues) => [describeValidity(clues), PATH_WORKS],
  "certificate-name": ({ certificateNames: names, host = "the name that was called" }) => [
    names
      ? `its certificate is valid for ${listed(names)}, not for ${host}`
      : `its certificate is not valid for ${host}`,
    PATH_WORKS,
  ],
  "certificate-untrusted": ({ detail }) =>
    detail === "bad-ca-bundle"
      ? [
          "the caBundle holds no certificate that parses",
          "The apiserver sent nothing, so this is no fault of the network or the backend.",
        ]
      : ["no CA in the caBundle signed its certificate", PATH_WORKS],
  "client-certificate": () => [
    "the server demands a client certificate, and the apiserver has none that it accepts",
    PATH_WORKS,
  ],
  "tls-alert": () => ["the server refused the TLS handshake", PATH_WORKS],
  unresolved: ({ host = "the backend's name" }) => [
    `the apiserver could not resolve ${host}`,
    "The apiserver resolves a name only for a url or an ExternalName Service, and with its host's DNS servers.",
  ],
  "service-missing": (clues) => [`${serviceOf(clues)} did not exist`, NOT_SENT],
  "port-missing": (clues) => [`${serviceOf(clues)} had no port ${clues.port ?? "of that number"}`, NOT_SENT],
  "service-type": (clues) => [`${serviceOf(clues)} is headless, or an ExternalName`, NOT_SENT],
  "no-endpoints": (clues) => [`${serviceOf(clues)} had no ready endpoint`, NOT_SENT],
  refused: (clues) => [
    clues.tunnelled
      ? `the tunnel could not connect to ${targetOf(clues)}`
      : `the connection to ${targetOf(clues)} was refused`,
    NO_TLS,
  ],
  dropped: (clues) => [
    clues.detail === "no-route"
      ? `there was no route to ${targetOf(clues)}`
      : `no connection to ${targetOf(clues)} could be made`,
    NO_TLS,
  ],
  proxy: () => [
    "the apiserver sent it to an HTTP proxy, which did not get through",
    "It never reached the backend, so the pods and the certificate are not the cause.",
  ],
  "address-not-allowed": () => [
    "EKS' control plane refused to connect to the pod's address, which is outside the VPC",
    "The CNI gives pods overlay addresses. No tunnel, security group or certificate is at fault.",
  ],
  tunnel: () => [
    "the control plane's tunnel into the cluster did not carry it",
    "It never reached the backend, so the pods and the certificate are not the cause.",
  ],
  "tls-stall": () => ["the TLS handshake never finished", CONNECTED],
  "not-tls": () => ["the port that was called does not speak TLS", CONNECTED],
  silent: (clues) => [`no answer came ${inTime(clues)}`, NO_REFUSAL],
  late: (clues) => [`no whole answer came ${inTime(clues)}`, NO_REFUSAL],
  cancelled: () => ["the client gave up before an answer came", NO_REFUSAL],
  closed: () => ["the other end closed the connection without an answer", CONNECTED],
  interrupted: () => ["the connection broke before the answer was complete", CONNECTED],
  "not-found": () => ["the server answered 404 Not Found for the path that was called", TLS_WORKS],
  "http-error": () => ["the server answered with an HTTP error", TLS_WORKS],
  "invalid-review": () => ["the server's answer was no valid review", TLS_WORKS],
  unavailable: () => [
    "the apiserver holds its APIService to be unavailable",
    "Until that ends, discovery is incomplete and no namespace can be deleted.",
  ],
  "check-failed": () => [
    "the apiserver's own check of the APIService got no good answer",
    "The Service exists and has a ready endpoint, or the apiserver would give another reason.",
  ],
  "request-timeout": () => [
    "the apiserver gave up on the whole write",
    "It names no webhook, because none had failed by then: the timeouts of several can add up, even if each fails open. A slow etcd gives the same error.",
  ],
};

const DETAILS: Readonly<Record<NonNullable<Clues["detail"]>, string>> = {
  "common-name-only": "The certificate has only a Common Name, which Kubernetes has ignored since 1.19.",
  "no-ip-names": "The call goes to an IP address, and the certificate names none.",
  "no-names": "The certificate has no DNS name at all, like the one that a mesh's sidecar serves.",
  "ca-replaced":
    "The caBundle has a CA of the right name but another key. So the CA was made anew, and either the caBundle or the pod still has the old one.",
  "bad-ca-bundle": "Often it is still the placeholder that a CA injector should have replaced.",
  "not-connected": "It was still waiting for a connection, so the webhook's code is not what is slow.",
  "no-route": "Either a host has no route, a firewall rejects the packets, or the pod behind the address is gone.",
  "not-permitted": "The apiserver's own host forbade the connection, as Cilium does for a Service with no endpoints.",
  unauthorized:
    "It refused the apiserver's credentials: check the front proxy's CA in kube-system/extension-apiserver-authentication.",
};

export function readingOf({ symptom, clues }: CallError): Reading {
  const [happened, ruledOut] = READINGS[symptom]?.(clues) ?? [
    "the text is cut off before the reason, or gives one that is not known",
  ];
  const notes = [ruledOut, clues.detail && DETAILS[clues.detail], describeTarget(clues), describeClock(clues)];
  return { happened, notes: notes.filter((note) => note !== undefined) };
}

function describeValidity({ validity }: Clues): string {
  if (!validity) return "its certificate had expired, or was not yet valid";
  const { clock, limit } = validity;
  return clock < limit
    ? `its certificate was not valid until ${timestampOf(limit)}`
    : `its certificate expired at ${timestampOf(limit)}, ${formatDuration(clock - limit)} before the call`;
}

function isNotYetValid({ validity }: Clues): boolean {
  return validity !== undefined && validity.clock < validity.limit;
}

function describeClock({ validity }: Clues): string | undefined {
  if (!validity || validity.clock >= validity.limit) return undefined;
  const { clock, limit } = validity;
  return `That points to a clock: the apiserver's read ${timestampOf(clock)}, at least ${formatDuration(limit - clock)} behind that of whoever issued the certificate.`;
}

function describeTarget(clues: Clues): string | undefined {
  const { target, service, port } = clues;
  if (!target || !service) return undefined;
  return target.isPod
    ? `${target.address} is a pod's address, since port ${target.port} is not the Service's ${port}. So the Service had an endpoint, and its ClusterIP plays no part.`
    : `${target.address} is probably the ClusterIP of ${serviceOf(clues)}, since the port is the Service's own.`;
}

/** The cause's general fix, unless the text allows a more exact one. */
export function fixFor(cause: Cause, { clues }: CallError): string {
  if (isNotYetValid(clues))
    return "Synchronize the clocks of the control plane and of the node that issued the certificate. A new certificate would fail in the same way.";
  if (cause === "certificate-name" && clues.host)
    return `Issue the certificate with ${clues.host} among its subject alternative names.`;
  return CAUSES[cause].fix;
}
