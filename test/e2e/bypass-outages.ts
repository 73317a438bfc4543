// Backends that are Deployments, each in a namespace of its own, so that their outages can be staged side by side.
import { NODE_IMAGE } from "../cluster/index.ts";
import { namespace, service } from "../manifests.ts";
import { certificate, hook, SERVER } from "./backends.ts";

let addresses = 10;

export const certificateFor = (name: string, days?: [number, number]) => certificate([`hook.${name}.svc`], days);

/** The Service `NAME/hook`, its Deployment and Secret, and a webhook that `callThrough(cluster, NAME)` reaches. */
export function backend(name: string, { serves = certificateFor(name), clusterIP = "", replicas = 1, pod = {} } = {}) {
  const metadata = { namespace: name, name: "hook" };
  const labels = { app: "hook", hook: name };
  const server = {
    name: "server",
    image: NODE_IMAGE,
    imagePullPolicy: "Never",
    args: ["-e", SERVER],
    envFrom: [{ secretRef: { name: "serving" } }],
    volumeMounts: [{ name: "serving", mountPath: "/tls" }],
    readinessProbe: { tcpSocket: { port: 8443 }, periodSeconds: 1 },
  };
  const spec = {
    nodeName: "w1",
    containers: [server],
    volumes: [{ name: "serving", secret: { secretName: "serving" } }],
    terminationGracePeriodSeconds: 1,
    automountServiceAccountToken: false,
    ...pod,
  };
  const template = { metadata: { labels }, spec };
  const secret = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace: name, name: "serving", annotations: { "cert-manager.io/certificate-name": "hook-cert" } },
    stringData: serves.env,
  };
  return {
    secret,
    base: [namespace(name), secret, service(`${name}/hook`, { clusterIP: clusterIP || `10.96.1.${addresses++}` })],
    deployment: {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { replicas, strategy: { type: "Recreate" }, selector: { matchLabels: labels }, template },
    },
    webhook: (fields: object = {}) =>
      hook(name, `${name}/hook`, { name: `${name}.example.com`, caBundle: serves.caBundle, ...fields }),
  };
}
