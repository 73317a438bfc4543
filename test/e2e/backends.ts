// Webhook backends as real pods, with certificates that are good or at fault.
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import forge from "node-forge";
import { type Cluster, eventually, NODE_IMAGE } from "../cluster/index.ts";
import { configuration, service, webhook } from "../manifests.ts";

export const SERVER = readFileSync(new URL("backend-server.cjs", import.meta.url), "utf8");
const DAY = 86_400_000;

const KEY = generateKeyPairSync("rsa", { modulusLength: 2048 })
  .privateKey.export({ type: "pkcs8", format: "pem" })
  .toString();

/** A self-signed certificate for these names, valid between two times given in days from now. */
export function certificate(names: string[], [from, until] = [-1, 365]) {
  const key = forge.pki.privateKeyFromPem(KEY);
  const made = forge.pki.createCertificate();
  const subject = [{ name: "commonName", value: `test-${Math.random()}` }];
  made.publicKey = forge.pki.setRsaPublicKey(key.n, key.e);
  made.serialNumber = "01";
  made.validity = { notBefore: new Date(Date.now() + from * DAY), notAfter: new Date(Date.now() + until * DAY) };
  made.setSubject(subject);
  made.setIssuer(subject);
  const altNames = names.map((name) => (/^[\d.]+$/.test(name) ? { type: 7, ip: name } : { type: 2, value: name }));
  made.setExtensions([
    { name: "basicConstraints", cA: true },
    { name: "subjectAltName", altNames },
  ]);
  made.sign(key, forge.md.sha256.create());
  const cert = forge.pki.certificateToPem(made);
  return { env: { CERT: cert, KEY }, caBundle: btoa(cert) };
}

/** Good for every Service in `default`. */
export const GOOD = certificate(["*.default.svc", "127.0.0.1"]);

export interface PodOptions {
  node?: string;
  app?: string;
  /** What backend-server.cjs does: `tls`, `http` or `stall`, each with an optional `:port`, joined by commas. */
  mode?: string;
  serves?: { env: object };
  spec?: object;
  container?: object;
}

export function pod(
  name: string,
  { node = "w1", app = name, mode = "tls", serves = GOOD, spec, container }: PodOptions = {},
) {
  const env = Object.entries({ ...serves.env, SERVE: mode }).map(([key, value]) => ({ name: key, value }));
  const containers = [
    { name: "server", image: NODE_IMAGE, imagePullPolicy: "Never", args: ["-e", SERVER], env, ...container },
  ];
  const usual = { nodeName: node, containers, terminationGracePeriodSeconds: 1, automountServiceAccountToken: false };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { namespace: "default", name, labels: { app } },
    spec: { ...usual, ...spec },
  };
}

/** A Service in `default` that selects `app`. */
export function front(name: string, app: string, spec: object = {}) {
  return service(`default/${name}`, { selector: { app }, ...spec });
}

export const onPort = (targetPort: number) => ({ ports: [{ name: "https", port: 443, targetPort }] });

/** A configuration whose webhook is called for the ConfigMaps that `callThrough` writes, and nothing else. */
export function hook(name: string, backend = `default/${name}`, fields: object = {}) {
  const rules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }];
  const usual = { caBundle: GOOD.caBundle, rules, objectSelector: { matchLabels: { hook: name } }, timeoutSeconds: 3 };
  return configuration(name, webhook(backend, { ...usual, ...fields }));
}

/** Makes the apiserver really call the configuration's webhook. Gives the error, or nothing. */
export async function callThrough(
  cluster: Cluster,
  name: string,
  apiserver?: "cp" | "cp2",
): Promise<string | undefined> {
  const object = { metadata: { name: "widget", labels: { hook: name } } };
  const { status, body } = await cluster.api("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", object, {
    apiserver,
  });
  return status < 300 ? undefined : body.message;
}

/** Waits until the pods are Ready, and gives their addresses. */
export function running(cluster: Cluster, ...names: string[]): Promise<string[]> {
  const addressOf = async (name: string) => {
    const { status } = (await cluster.api("GET", `/api/v1/namespaces/default/pods/${name}`)).body;
    if (!status.conditions?.some(({ type, status }) => type === "Ready" && status === "True"))
      throw new Error(`${name} is not Ready`);
    return status.podIP;
  };
  return eventually(() => Promise.all(names.map(addressOf)), { timeout: 120_000, interval: 250 });
}

export function slice(name: string, addresses: string[], port = 8443) {
  const metadata = { namespace: "default", name, labels: { "kubernetes.io/service-name": name } };
  const endpoints = addresses.map((address) => ({ addresses: [address] }));
  return {
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata,
    addressType: "IPv4",
    ports: [{ name: "https", port }],
    endpoints,
  };
}
