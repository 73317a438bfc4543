// Brings a deleted Service back, and gives it all that it had.
import { setTimeout as sleep } from "node:timers/promises";
import { type Api, ApiError } from "../client/api.ts";
import { PREVIOUS_CLUSTER_IP } from "../kube/deleted-services.ts";
import { keyOf } from "../kube/metadata.ts";
import { messageOf } from "../util/text/printable.ts";
import { adopt, nameOfDependent } from "./dependents.ts";
import { isTransient, type Retry, WRITE_TIMEOUT_MS } from "./retry.ts";
import {
  asNew,
  collectionOf,
  getIfExists,
  type MovingService,
  pathOf,
  type WholeObject,
  type WholeService,
  withNewOwner,
} from "./saved-service.ts";

export const FIELD_MANAGER = "reachguard-fix";

/** How long the endpoints controller takes to see a deleted Service. */
const CONTROLLER_LAG_MS = 1000;

/** The apiserver frees a deleted Service's node ports a moment after the delete. */
const NODE_PORT_ATTEMPTS = 3;

/** The same goes for its addresses. */
const RELEASE_POLL_MS = 500;
const MAX_RELEASE_MS = 15_000;

export interface Client {
  readonly api: Api;
  readonly retry: Retry;
}

export interface Destination {
  readonly clusterIPs: readonly string[];
  /** The Service had these addresses before. A guard then lets it have them again, although they are unrouted. */
  readonly isReturn: boolean;
  /** Other addresses that are as good, for when these turn out to be taken. */
  readonly pickOthers?: () => readonly string[] | undefined;
}

export function manifestOf(service: WholeService, { clusterIPs, isReturn }: Destination): WholeService {
  const { metadata, spec, ...head } = asNew(service);
  const annotations = { ...metadata.annotations, ...(isReturn && { [PREVIOUS_CLUSTER_IP]: clusterIPs.join() }) };
  const addresses = { clusterIP: clusterIPs[0], clusterIPs };
  return { ...head, metadata: { ...metadata, annotations }, spec: { ...spec, ...addresses } };
}

export function nodePortsOf({ spec }: WholeService): number[] {
  return (spec.ports ?? []).flatMap(({ nodePort }) => nodePort ?? []);
}

export function withoutNodePorts(service: WholeService): WholeService {
  const ports = (service.spec.ports ?? []).map((port) => ({ ...port, nodePort: undefined }));
  return { ...service, spec: { ...service.spec, ports } };
}

export function isAboutNodePort(message: string): boolean {
  return /nodePort: Invalid value: \d+: provided port is/.test(message);
}

/** Restoring the field managers is a move's last step, so until then the Service still has ours. */
export function isUnfinished({ metadata }: WholeService): boolean {
  return metadata.managedFields?.some(({ manager }) => manager === FIELD_MANAGER) ?? false;
}

/** Also true for an address or a node port that is allocated to no Service. The apiserver frees those after a while. */
async function willPass(api: Api, service: WholeService, error: unknown): Promise<boolean> {
  const [, address, port] =
    /(?:IP (\S+)|(\d+)): provided (?:IP|port) is already allocated/.exec(messageOf(error)) ?? [];
  if (!address && !port) return isTransient(error);
  const reply = await api.call("GET", "/api/v1/services").catch(() => ({ items: [] }));
  const holds = (other: WholeService): boolean =>
    address ? other.spec.clusterIPs?.includes(address) : nodePortsOf(other).includes(Number(port));
  return !(reply as { items: WholeService[] }).items.some((other) => keyOf(other) !== keyOf(service) && holds(other));
}

/** Before Kubernetes 1.33, or without the permission to get IPAddresses, it can only wait a moment. */
async function untilReleased(api: Api, addresses: readonly string[]): Promise<void> {
  const deadline = Date.now() + MAX_RELEASE_MS;
  const isAllocated = (address: string): Promise<boolean> =>
    api.call("GET", `/apis/networking.k8s.io/v1/ipaddresses/${address}`).then(
      () => true,
      () => false,
    );
  do await sleep(RELEASE_POLL_MS);
  while (Date.now() < deadline && (await Promise.all(addresses.map(isAllocated))).includes(true));
}

/** Returns the Service of that name, even if someone else was first. It may lack its node ports until `complete`. */
export async function create(
  { api, retry }: Client,
  service: WholeService,
  destination: Destination,
): Promise<WholeService> {
  let { clusterIPs } = destination;
  // A dual-stack create that finds one address still taken leaves the other allocated, for minutes.
  const kept = clusterIPs.filter((address) => service.spec.clusterIPs.includes(address));
  if (clusterIPs.length > 1) await untilReleased(api, kept);
  let nodePortRefusals = 0;
  const attempt = async (): Promise<WholeService> => {
    const manifest = manifestOf(service, { ...destination, clusterIPs });
    // Its ClusterIP can serve while it waits for a node port.
    const body = nodePortRefusals < NODE_PORT_ATTEMPTS ? manifest : withoutNodePorts(manifest);
    const request = { body, query: { fieldManager: FIELD_MANAGER }, timeout: WRITE_TIMEOUT_MS };
    try {
      return (await api.call("POST", collectionOf("services", service), request)) as WholeService;
    } catch (error) {
      // A create whose answer was lost may still have happened.
      const existing = await getIfExists<WholeService>(api, "services", service);
      if (existing) return existing;
      if (isAboutNodePort(messageOf(error))) nodePortRefusals++;
      if (/IP is already allocated/.test(messageOf(error))) clusterIPs = destination.pickOthers?.() ?? clusterIPs;
      throw error;
    }
  };
  return retry(`create Service ${keyOf(service)}, which is deleted`, attempt, (error) => willPass(api, service, error));
}

/** Makes the hand-made endpoints again where they are missing, with the Service's present UID where it owned them. */
async function restoreEndpoints(api: Api, saved: MovingService, owner: WholeService): Promise<void> {
  const restore = async (plural: "endpoints" | "endpointslices", object: WholeObject): Promise<void> => {
    if (await getIfExists(api, plural, object)) return;
    const body = asNew(withNewOwner(object, saved.service, owner));
    await api.call("POST", collectionOf(plural, object), { body, timeout: WRITE_TIMEOUT_MS });
    const metadata = { managedFields: object.metadata.managedFields };
    const patched = await api.send("PATCH", pathOf(plural, object), { body: { metadata }, timeout: WRITE_TIMEOUT_MS });
    // The endpoints controller may have deleted it again already.
    if (patched.status >= 300 && patched.status !== 404) throw new ApiError(patched);
  };
  if (saved.endpoints && !owner.spec.selector) await restore("endpoints", saved.endpoints);
  for (const slice of saved.endpointSlices) await restore("endpointslices", slice);
}

/** Gives the Service its endpoints, dependents, node ports and field managers. It can be repeated. */
export async function complete({ api, retry }: Client, saved: MovingService, service: WholeService): Promise<void> {
  const name = `Service ${keyOf(service)}`;
  const patch = (body: object): Promise<unknown> =>
    api.call("PATCH", pathOf("services", service), { body, timeout: WRITE_TIMEOUT_MS });
  const endpoints = (): Promise<void> =>
    retry(`restore the endpoints of ${name}`, () => restoreEndpoints(api, saved, service));

  await endpoints();
  for (const dependent of saved.dependents) {
    await retry(`make ${name} own ${nameOfDependent(dependent)}`, () => adopt(api, service, dependent));
  }
  if (!isUnfinished(service)) return;
  if (nodePortsOf(service).join() !== nodePortsOf(saved.service).join()) {
    const body = { spec: { ports: saved.service.spec.ports } };
    await retry(
      `give ${name} its node ports`,
      () => patch(body),
      (error) => willPass(api, service, error),
    );
  }
  if (saved.endpoints) {
    // The endpoints controller deletes a deleted Service's Endpoints too, and it may come after they were made again.
    await sleep(CONTROLLER_LAG_MS);
    await endpoints();
  }
  // With other field managers, the next server-side apply, such as Helm 4's, would conflict.
  // One empty entry is how the API is told to clear the list.
  const { managedFields = [{}], annotations } = saved.service.metadata;
  const metadata = {
    managedFields,
    annotations: { [PREVIOUS_CLUSTER_IP]: annotations?.[PREVIOUS_CLUSTER_IP] ?? null },
  };
  await retry(`restore the field managers of ${name}`, () => patch({ metadata }));
}
