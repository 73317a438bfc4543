// The garbage collector deletes what a deleted Service owns. So each dependent loses its owner reference before the
// delete, and gets one to the new UID after the create. Only metadata is read, and no annotation is kept or shown:
// kubectl copies a Secret's data into one.

import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { type Api, ApiError, hasStatus, TimeoutError } from "../client/api.ts";
import { Discovery, pathTo } from "../client/discovery.ts";
import { messageOf } from "../util/text/printable.ts";
import { WRITE_TIMEOUT_MS } from "./retry.ts";
import {
  type Dependent,
  type MovingService,
  type OwnerReference,
  type SavedService,
  SLICE_CONTROLLERS,
  type WholeObject,
  type WholeService,
} from "./saved-service.ts";

const MAX_CONCURRENT_READS = 8;
const PAGE_SIZE = 500;

/** These store nothing, and metrics-server is often one of the unreachable backends. */
const METRICS_API = /(^|\.)metrics\.k8s\.io\//;

type Kind = Pick<Dependent, "apiVersion" | "resource">;

interface Failure {
  readonly name: string;
  readonly error: unknown;
}

interface OwnableKinds {
  /** By `resource.group`: the versions in which that namespaced resource is served, the preferred one first. */
  readonly kinds: ReadonlyMap<string, readonly Kind[]>;
  /** The API versions that do not answer. */
  readonly unavailable: readonly Failure[];
}

function qualifiedName({ apiVersion, resource }: Kind): string {
  return [resource, ...apiVersion.split("/").slice(0, -1)].join(".");
}

export function nameOfDependent(dependent: Dependent): string {
  return `${qualifiedName(dependent)}/${dependent.name}`;
}

export async function ownableKinds(api: Api): Promise<OwnableKinds> {
  const discovery = new Discovery(api);
  const apiVersions = (await discovery.apiVersions()).filter((each) => !METRICS_API.test(each));
  const unavailable: Failure[] = [];
  const kindsIn = async (apiVersion: string): Promise<Kind[]> => {
    const resources = await discovery.resourcesIn(apiVersion).catch((error) => {
      unavailable.push({ name: apiVersion, error });
      return [];
    });
    // The garbage collector, too, leaves alone what it cannot list and delete.
    return resources
      .filter(({ namespaced, verbs }) => namespaced && verbs.includes("list") && verbs.includes("delete"))
      .map(({ resource }) => ({ apiVersion, resource }));
  };
  const kinds = new Map<string, Kind[]>();
  for (const kind of (await pMap(apiVersions, kindsIn, { concurrency: MAX_CONCURRENT_READS })).flat()) {
    const name = qualifiedName(kind);
    // Events have no owners, and are many.
    if (kind.resource !== "events") kinds.set(name, [...(kinds.get(name) ?? []), kind]);
  }
  return { kinds, unavailable };
}

/** Empty unless `owner` owns the object. The controllers make their EndpointSlices again by themselves. */
function asDependent(kind: Kind, { metadata }: WholeObject, owner: WholeService): Dependent[] {
  const reference = metadata.ownerReferences?.find(({ uid }) => uid === owner.metadata.uid);
  const isRemade = SLICE_CONTROLLERS.includes(metadata.labels?.["endpointslice.kubernetes.io/managed-by"] ?? "");
  return reference && !isRemade ? [{ ...kind, name: metadata.name, uid: metadata.uid ?? "", reference }] : [];
}

/** For a Service that can no longer be searched: of all that it owned, the backup has only its EndpointSlices. */
export function withSavedDependents(saved: SavedService): MovingService {
  const slices = { apiVersion: "discovery.k8s.io/v1", resource: "endpointslices" };
  return { ...saved, dependents: saved.endpointSlices.flatMap((slice) => asDependent(slices, slice, saved.service)) };
}

async function listOwned(api: Api, kind: Kind, owner: WholeService): Promise<Dependent[]> {
  const found: Dependent[] = [];
  let next: string | undefined;
  do {
    const request = { query: { limit: PAGE_SIZE, continue: next }, metadataOnly: "list" } as const;
    const reply = await api.call("GET", pathTo(kind, owner.metadata.namespace), request);
    const page = reply as { items: WholeObject[] | null; metadata: { continue?: string } };
    found.push(...(page.items ?? []).flatMap((object) => asDependent(kind, object, owner)));
    next = page.metadata.continue;
  } while (next);
  return found;
}

interface Search {
  readonly dependents: readonly Dependent[];
  /** The resources and API versions that could not be listed. */
  readonly failures: readonly Failure[];
}

/** All that the Service owns. Kubernetes has no index of that, so every kind in its namespace is listed. */
export async function findDependents(api: Api, owner: WholeService): Promise<Search> {
  const { kinds, unavailable } = await ownableKinds(api);
  // An aggregated API that is down must not hold up the repair, which may be its cure. The plan has named it.
  const failures = unavailable.filter(({ error }) => !hasStatus(error, 404, 503) && !(error instanceof TimeoutError));
  const search = async ([name, versions]: [string, readonly Kind[]]): Promise<Dependent[]> => {
    let error: unknown;
    // While its conversion webhook is down, a custom resource can still be listed in its stored version.
    for (const kind of versions) {
      try {
        return await listOwned(api, kind, owner);
      } catch (cause) {
        error = cause;
      }
    }
    if (!hasStatus(error, 404)) failures.push({ name, error });
    return [];
  };
  const found = await pMap(kinds, search, { concurrency: MAX_CONCURRENT_READS });
  return { dependents: found.flat(), failures };
}

/** Does nothing if the object is gone, or if another has taken its name. */
async function changeOwners(
  api: Api,
  { metadata: { namespace } }: WholeService,
  dependent: Dependent,
  change: (owners: readonly OwnerReference[]) => readonly OwnerReference[],
  dryRun?: "All",
): Promise<void> {
  const path = pathTo(dependent, namespace, dependent.name);
  try {
    const { metadata } = (await api.call("GET", path, { metadataOnly: true })) as WholeObject;
    const { uid, resourceVersion, ownerReferences: owners = [] } = metadata;
    const ownerReferences = change(owners);
    if (uid !== dependent.uid || isDeepStrictEqual(ownerReferences, owners)) return;
    const body = { metadata: { resourceVersion: dryRun ? undefined : resourceVersion, ownerReferences } };
    await api.call("PATCH", path, { body, query: { dryRun }, metadataOnly: true, timeout: WRITE_TIMEOUT_MS });
  } catch (error) {
    if (hasStatus(error, 404)) return;
    if (!(error instanceof ApiError)) throw error;
    // A webhook or a policy may quote the object that it refuses.
    const why = dependent.resource === "secrets" ? `the apiserver answered ${error.status}` : messageOf(error);
    throw new ApiError({ status: error.status, message: `${nameOfDependent(dependent)}: ${why}` });
  }
}

export function orphan(api: Api, owner: WholeService, dependent: Dependent, dryRun?: "All"): Promise<void> {
  const others = (owners: readonly OwnerReference[]) => owners.filter(({ uid }) => uid !== dependent.reference.uid);
  return changeOwners(api, owner, dependent, others, dryRun);
}

export function adopt(api: Api, owner: WholeService, dependent: Dependent): Promise<void> {
  const reference = { ...dependent.reference, uid: owner.metadata.uid ?? "" };
  return changeOwners(api, owner, dependent, (owners) => {
    const others = owners.filter(({ uid }) => uid !== dependent.reference.uid && uid !== reference.uid);
    // An object can have only one controller, and another may have taken it meanwhile.
    const isTaken = reference.controller && others.some(({ controller }) => controller);
    return [...others, isTaken ? { ...reference, controller: false } : reference];
  });
}
