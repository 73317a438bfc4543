import pMap from "p-map";
import { parseBackend } from "../calls/caller.ts";
import { readyEndpointsOf } from "../calls/endpoints.ts";
import type { Api } from "../client/api.ts";
import { pathTo } from "../client/discovery.ts";
import { type MountedSecret, mountedSecrets } from "../evidence/mounted-secrets.ts";
import { probeResults } from "../evidence/probe-results.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { annotationsUnder, timeOf } from "../kube/metadata.ts";
import type { Pod } from "../kube/pods.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { services } from "../kube/services.ts";
import { anything, fields, list, text } from "../util/decode.ts";

const MAX_PODS_PER_BACKEND = 5;
const MAX_CONCURRENT_PODS = 8;
const CERTIFICATE_NAME = "cert-manager.io/certificate-name";

const readPod = fields({
  spec: fields({
    volumes: list(
      fields({
        secret: fields({ secretName: text }),
        projected: fields({ sources: list(fields({ secret: fields({ name: text }) })) }),
      }),
    ),
  }),
  status: fields({ containerStatuses: list(fields({ state: fields({ running: fields({ startedAt: text }) }) })) }),
});

const readSecretMetadata = fields({
  metadata: fields({
    creationTimestamp: text,
    annotations: annotationsUnder(CERTIFICATE_NAME),
    managedFields: list(fields({ time: text, fieldsV1: fields({ "f:data": anything, "f:stringData": anything }) })),
  }),
});

/** Adds the Secrets of the pods whose certificate a probe found at fault. It only adds detail, so it never fails. */
export async function addMountedSecrets(cluster: Cache, api: Api): Promise<void> {
  const pods = cluster.list(probeResults).flatMap(({ metadata, certificates }) => {
    const target = certificates.length > 0 ? parseBackend(metadata.name)?.service : undefined;
    const service = target && cluster.get(services, serviceKey(target));
    const endpoints = service ? readyEndpointsOf(cluster, service, target.port) : [];
    return endpoints.flatMap(({ pod }) => pod ?? []).slice(0, MAX_PODS_PER_BACKEND);
  });
  await pMap(pods, (pod) => addSecretsOf(pod, cluster, api).catch(() => {}), { concurrency: MAX_CONCURRENT_PODS });
}

async function addSecretsOf({ metadata: { namespace, name } }: Pod, cluster: Cache, api: Api): Promise<void> {
  const { spec, status } = readPod(
    await api.call("GET", pathTo({ apiVersion: "v1", resource: "pods" }, namespace, name)),
  );
  const names = spec.volumes
    .flatMap(({ secret, projected }) => [secret.secretName, ...projected.sources.map((each) => each.secret.name)])
    .filter((each) => each !== undefined);
  const secrets = await Promise.all([...new Set(names)].map((each) => describeSecret(api, namespace, each)));
  const [startedAt] = status.containerStatuses
    .flatMap(({ state }) => timeOf(state.running.startedAt) ?? [])
    .sort((a, b) => a - b);
  cluster.put(mountedSecrets, { metadata: { namespace, name }, startedAt, secrets });
}

/** Asks for the metadata alone, never for the data. */
async function describeSecret(api: Api, namespace: string, name: string): Promise<MountedSecret> {
  const path = pathTo({ apiVersion: "v1", resource: "secrets" }, namespace, name);
  const { metadata } = readSecretMetadata(await api.call("GET", path, { metadataOnly: true }).catch(() => undefined));
  const writes = metadata.managedFields.filter(({ fieldsV1 }) => Object.keys(fieldsV1).length > 0);
  const times = [metadata.creationTimestamp, ...writes.map(({ time }) => time)].map((each) => timeOf(each) ?? 0);
  return { name, writtenAt: Math.max(...times) || undefined, certificate: metadata.annotations[CERTIFICATE_NAME] };
}
