// Every outage that `doctor --probe` and `why` can name, side by side on one cluster, with healthy webhooks among them.
import { type Cluster, eventually } from "../cluster/index.ts";
import { configuration, MISMATCHED } from "../manifests.ts";
import { callThrough, certificate, front, GOOD, hook, onPort, pod, running, SERVER, slice } from "./backends.ts";

const EXPIRED = certificate(["*.default.svc"], [-10, -1]);
const MISNAMED = certificate(["elsewhere.example"]);
const ENDING = certificate(["*.default.svc"], [-360, 5]);

/** Each configuration's name, and the cause of `webhook-unreachable` that it is built to have. */
export const UNREACHABLE = {
  unrouted: "service-ip-unrouted",
  tunnel: "pod-network",
  filtered: "port-filtered",
  isolated: "network-policy",
  deaf: "connection-refused",
  plain: "not-tls",
  stalled: "tls-stall",
  "wrong-ca": "certificate-untrusted",
  misnamed: "certificate-name",
  expired: "certificate-expired",
  missing: "service-missing",
  portless: "port-missing",
  headless: "service-type",
  misrouted: "service-route",
  crashing: "no-endpoints",
  imageless: "no-endpoints",
};

/** The same for `webhook-failing`. Those named `open-` or `summed-` fail open. */
export const FAILING = {
  "wrong-path": "path-not-found",
  hanging: "handler-timeout",
  erring: "handler-error",
  closing: "handler-error",
  garbling: "handler-error",
  "open-hanging": "handler-timeout",
  "open-wrong-path": "path-not-found",
  "open-namesake": "path-not-found",
  narrow: "mtu",
  lossy: "packet-loss",
  "summed-1": "handler-timeout",
  "summed-2": "handler-timeout",
  "summed-3": "handler-timeout",
  hider: "handler-error",
  "stucks.example.com": "path-not-found",
  "v1.absent.example.com": "path-not-found",
};

export const HEALTHY = ["healthy", "host-network", "selectorless", "loopback", "ending"];

/** Healthy too, but each in a way that could be mistaken for a fault. */
export const HEALTHY_ODD = [
  "open-healthy",
  "denying",
  "updating",
  "secretive",
  "twinned",
  "summed-last",
  "gizmos.example.com",
  "v1.working.example.com",
];

const PODS = [
  pod("server", { mode: "tls,tls:8444,http:8080,stall:8081", container: { ports: [{ containerPort: 8443 }] } }),
  pod("far", { node: "w2" }),
  pod("isolated"),
  pod("misnamed", { serves: MISNAMED }),
  pod("expired", { serves: EXPIRED }),
  pod("ending", { serves: ENDING }),
  pod("host-network", { node: "w2", mode: "tls:9443", spec: { hostNetwork: true } }),
  pod("narrow"),
  pod("lossy"),
  pod("pair-alive", { app: "pair" }),
  pod("pair-dead", { app: "pair" }),
];

const BROKEN_PODS = [
  pod("crashing", { container: { args: ["-e", "process.exit(3)"] } }),
  pod("imageless", { container: { image: "registry.invalid/webhook:1", imagePullPolicy: "IfNotPresent" } }),
];

export async function startPods(cluster: Cluster) {
  // With no request, a pod gets next to no CPU on a busy machine, and its server really stalls.
  for (const { spec } of PODS) Object.assign(spec.containers[0], { resources: { requests: { cpu: "150m" } } });
  await cluster.apply([...PODS, ...BROKEN_PODS]);
  await running(cluster, ...PODS.map(({ metadata }) => metadata.name));
}

/** Each Service's name, the pods that it selects, and the rest of its spec. */
const SERVICES = {
  healthy: ["server"],
  handlers: ["server"],
  "wrong-ca": ["server"],
  portless: ["server"],
  misrouted: ["server", { clusterIP: "10.96.9.9" }],
  unrouted: ["server", { clusterIP: "10.108.245.218" }],
  headless: ["server", { clusterIP: "None" }],
  filtered: ["server", onPort(8444)],
  deaf: ["server", onPort(8445)],
  plain: ["server", onPort(8080)],
  stalled: ["server", onPort(8081)],
  tunnel: ["far"],
  halved: ["", { selector: undefined }],
  selectorless: ["", { selector: undefined }],
  "host-network": ["host-network", onPort(9443)],
  ...Object.fromEntries(
    ["isolated", "misnamed", "expired", "ending", "narrow", "lossy", "pair", "crashing", "imageless"].map((app) => [
      app,
      [app],
    ]),
  ),
};

const handlers = (path?: string) => ({ namespace: "default", name: "handlers", path });

/** A configuration with a webhook name of its own, on one path of the Service `handlers`. */
function handled(name: string, path: string, fields: object = {}, phase?: "Mutating") {
  const clientConfig = { service: handlers(path), caBundle: GOOD.caBundle };
  const { webhooks } = hook(name, undefined, {
    name: `${name}.example.com`,
    timeoutSeconds: 5,
    clientConfig,
    ...fields,
  });
  return configuration(name, webhooks, phase);
}

const OPEN = { failurePolicy: "Ignore" };
const selecting = (label: string) => ({ objectSelector: { matchLabels: { hook: label } } });
const on = (operation: string, resource: string) => ({
  rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: [operation], resources: [resource] }],
});
const SUMMED = { ...OPEN, ...selecting("summed"), timeoutSeconds: 12 };

const CONFIGURATIONS = [
  hook("wrong-ca", undefined, { caBundle: MISNAMED.caBundle }),
  hook("misnamed", undefined, { caBundle: MISNAMED.caBundle }),
  hook("expired", undefined, { caBundle: EXPIRED.caBundle }),
  hook("ending", undefined, { caBundle: ENDING.caBundle }),
  hook("portless", "default/portless:8443"),
  hook("loopback", "https://127.0.0.1:9444"),
  hook("halved"),
  hook("pair"),
  hook("narrow", undefined, { timeoutSeconds: 5 }),
  hook("lossy", undefined, { timeoutSeconds: 10 }),
  handled("wrong-path", "/validate"),
  handled("hanging", "/hang"),
  handled("erring", "/error"),
  handled("closing", "/close"),
  handled("garbling", "/garbage"),
  handled("open-hanging", "/hang", OPEN),
  handled("open-wrong-path", "/validate", OPEN),
  handled("open-healthy", "/", OPEN),
  handled("open-namesake", "/validate", { ...OPEN, name: "open-healthy.example.com" }),
  handled("slow", "/slow", { timeoutSeconds: 10 }),
  handled("denying", "/deny"),
  handled("updating", "/", on("UPDATE", "serviceaccounts")),
  handled("secretive", "/", on("*", "secrets")),
  ...[1, 2, 3].map((number) => handled(`summed-${number}`, "/hang", SUMMED, "Mutating")),
  handled("summed-last", "/", selecting("summed")),
  handled("hider", "/error", selecting("hidden"), "Mutating"),
  handled("hidden", "/"),
  // No namespace has this label, so only the first entry can be called.
  configuration("twinned", [
    ...handled("twinned", "/").webhooks,
    ...handled("unused-twin", "/", { namespaceSelector: { matchLabels: { revision: "next" } } }).webhooks,
  ]),
];

function convertedAt(plural: string, kind: string, path: string) {
  const schema = { openAPIV3Schema: { type: "object" } };
  const webhook = {
    conversionReviewVersions: ["v1"],
    clientConfig: { service: handlers(path), caBundle: GOOD.caBundle },
  };
  const versions = ["v1", "v2"].map((name) => ({ name, served: true, storage: name === "v2", schema }));
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.example.com` },
    spec: {
      group: "example.com",
      scope: "Namespaced",
      names: { plural, kind },
      versions,
      conversion: { strategy: "Webhook", webhook },
    },
  };
}

function aggregated(group: string) {
  return {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: `v1.${group}` },
    spec: {
      group,
      version: "v1",
      service: handlers(),
      caBundle: GOOD.caBundle,
      groupPriorityMinimum: 100,
      versionPriority: 1,
    },
  };
}

const DEFINITIONS = [convertedAt("gizmos", "Gizmo", "/convert"), convertedAt("stucks", "Stuck", "/elsewhere")];
const API_SERVICES = [aggregated("working.example.com"), aggregated("absent.example.com")];

const DENY_ALL = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name: "deny-all" },
  spec: { podSelector: { matchLabels: { app: "isolated" } } },
};

/** Needs the pods. The tunnel to w2 is left for the test to cut. */
export async function stageOutages(cluster: Cluster) {
  const [server, isolated, narrow, lossy, dead] = await running(
    cluster,
    "server",
    "isolated",
    "narrow",
    "lossy",
    "pair-dead",
  );
  const special = new Set(CONFIGURATIONS.map(({ metadata }) => metadata.name));
  const plain = [...Object.keys(UNREACHABLE), ...HEALTHY].filter((name) => !special.has(name));
  cluster.spawn("node", ["-e", SERVER], { env: { ...GOOD.env, SERVE: "tls:9444" } });
  await cluster.apply([
    ...MISMATCHED,
    ...Object.entries(SERVICES).map(([name, [app, spec]], index) =>
      front(name, app, { clusterIP: `10.96.8.${index + 1}`, ...spec }),
    ),
    slice("selectorless", [server]),
    slice("halved", [server, isolated]),
    DENY_ALL,
    ...CONFIGURATIONS,
    ...plain.map((name) => hook(name)),
    ...DEFINITIONS,
    ...API_SERVICES,
  ]);
  // The test cluster enforces no NetworkPolicy, so a packet filter stands in for the CNI's.
  await cluster.drop("w1", "forward", `ip daddr { ${isolated}, ${dead} }`);
  await cluster.drop("w1", "forward", `ip daddr ${server} tcp dport 8444`);
  await cluster.drop("cp", "output", "ct original ip daddr 10.96.9.9");
  // The call to `narrow` leaves the pooled connection on which small reviews go on passing.
  for (const name of [...HEALTHY, "narrow", "lossy"]) await eventually(async () => !(await callThrough(cluster, name)));
  await cluster.drop("w1", "forward", `ip daddr ${narrow} meta length > 1400`);
  await cluster.drop("w1", "forward", `ip daddr ${lossy} numgen random mod 100 < 30`);

  for (const { kind, plural } of DEFINITIONS.map(({ spec }) => spec.names)) {
    const object = { apiVersion: "example.com/v2", kind, metadata: { name: "one" } };
    const create = () => cluster.api("POST", `/apis/example.com/v2/namespaces/default/${plural}`, object);
    await eventually(async () => (await create()).status === 201);
  }
  await eventually(async () => (await cluster.api("GET", "/apis/working.example.com/v1")).status === 200, {
    timeout: 90_000,
  });
  await eventually(
    async () => {
      const { status } = (await cluster.api("GET", "/apis/apiregistration.k8s.io/v1/apiservices/v1.absent.example.com"))
        .body;
      return status.conditions[0].message.endsWith("404");
    },
    { timeout: 90_000 },
  );
}

/** Removes everything that calls a backend, but the configurations named. */
export async function removeCallers(cluster: Cluster, ...kept: string[]) {
  const others = ["--field-selector", ["none", ...kept].map((name) => `metadata.name!=${name}`).join()];
  await cluster.kubectl(["delete", "apiservices", ...API_SERVICES.map(({ metadata }) => metadata.name)]);
  await cluster.kubectl(["delete", "validatingwebhookconfigurations", ...others]);
  await cluster.kubectl(["delete", "mutatingwebhookconfigurations", "hider", "summed-1", "summed-2", "summed-3"]);
  for (const { metadata } of DEFINITIONS) {
    const patch = JSON.stringify({ spec: { conversion: { strategy: "None", webhook: null } } });
    await cluster.kubectl(["patch", "crd", metadata.name, "--type=merge", "-p", patch]);
  }
}
