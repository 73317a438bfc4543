import { isDeepStrictEqual } from "node:util";
import { type Api, hasStatus } from "../client/api.ts";
import { keyOf } from "../kube/metadata.ts";

export interface OwnerReference {
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
}

/** An object exactly as the apiserver gave it. Only the fields that the repair reads are named. */
export interface WholeObject {
  readonly metadata: {
    readonly name: string;
    readonly namespace: string;
    readonly uid?: string;
    readonly resourceVersion?: string;
    readonly deletionTimestamp?: string;
    readonly finalizers?: readonly string[];
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
    readonly ownerReferences?: readonly OwnerReference[];
    readonly managedFields?: readonly {
      readonly manager?: string;
      readonly fieldsV1?: { readonly "f:spec"?: object };
    }[];
  };
}

export interface WholeService extends WholeObject {
  readonly spec: {
    readonly type: string;
    readonly clusterIPs: readonly string[];
    readonly selector?: Readonly<Record<string, string>>;
    readonly ports?: readonly { readonly port: number; readonly nodePort?: number | undefined }[];
  };
}

/** A Service, with all that Kubernetes deletes along with it and no controller would make again. */
export interface SavedService {
  readonly service: WholeService;
  readonly endpoints?: WholeObject | undefined;
  /** Those that name the Service as their owner. Others outlive it. */
  readonly endpointSlices: readonly WholeObject[];
}

/** An object that a Service owns, in that Service's namespace. */
export interface Dependent {
  readonly apiVersion: string;
  readonly resource: string;
  readonly name: string;
  readonly uid: string;
  /** Its owner reference to the Service. */
  readonly reference: OwnerReference;
}

/** A Service as it was just before its delete, with all that must be given back to it. */
export interface MovingService extends SavedService {
  readonly dependents: readonly Dependent[];
}

const COLLECTIONS = {
  services: "/api/v1",
  endpoints: "/api/v1",
  endpointslices: "/apis/discovery.k8s.io/v1",
} as const;

export type Plural = keyof typeof COLLECTIONS;
type Named = { readonly metadata: { readonly namespace: string; readonly name: string } };

export function collectionOf(plural: Plural, { metadata }: Named): string {
  return `${COLLECTIONS[plural]}/namespaces/${metadata.namespace}/${plural}`;
}

export function pathOf(plural: Plural, object: Named): string {
  return `${collectionOf(plural, object)}/${object.metadata.name}`;
}

export async function getIfExists<T extends WholeObject>(
  api: Api,
  plural: Plural,
  object: Named,
): Promise<T | undefined> {
  try {
    return (await api.call("GET", pathOf(plural, object))) as T;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

export const SLICE_CONTROLLERS = ["endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io"];

/** Undefined if there is no such Service. */
export async function saveService(api: Api, named: Named): Promise<SavedService | undefined> {
  const service = await getIfExists<WholeService>(api, "services", named);
  if (!service) return undefined;
  const { name, uid } = service.metadata;
  const labelSelector = `kubernetes.io/service-name=${name},endpointslice.kubernetes.io/managed-by notin (${SLICE_CONTROLLERS.join()})`;
  const slices = await api.call("GET", collectionOf("endpointslices", service), { query: { labelSelector } });
  return {
    service,
    endpoints: service.spec.selector ? undefined : await getIfExists(api, "endpoints", service),
    endpointSlices: (slices as { items: WholeObject[] }).items.filter(({ metadata }) =>
      metadata.ownerReferences?.some((owner) => owner.uid === uid),
    ),
  };
}

export function keyOfSaved({ service }: SavedService): string {
  return keyOf(service);
}

/** The object as one would create it: without its status, and without the metadata that the apiserver sets. */
export function asNew<T extends WholeObject>(object: T): T {
  const unset = { uid: undefined, resourceVersion: undefined, creationTimestamp: undefined, managedFields: undefined };
  return JSON.parse(JSON.stringify({ ...object, metadata: { ...object.metadata, ...unset }, status: undefined }));
}

/** The object, owned by `to` if `from` owned it. A Service that is created again has a new UID. */
export function withNewOwner(object: WholeObject, from: WholeService, to: WholeService): WholeObject {
  const { uid = "" } = to.metadata;
  const ownerReferences = object.metadata.ownerReferences?.map((each) =>
    each.uid === from.metadata.uid ? { ...each, uid } : each,
  );
  return { ...object, metadata: { ...object.metadata, ...(ownerReferences && { ownerReferences }) } };
}

/** Whether nobody has edited it. A Service that was put back has a new UID, and so has an owner that was moved. */
export function isUnedited(saved: SavedService, live: SavedService): boolean {
  const contentOf = (object: WholeObject): object => {
    const { metadata, ...rest } = asNew(object);
    const ownerReferences = (metadata.ownerReferences ?? []).filter(({ kind }) => kind !== "Service");
    return { ...rest, metadata: { ...metadata, ownerReferences } };
  };
  const isSame = (a: WholeObject | undefined, b: WholeObject): boolean =>
    isDeepStrictEqual(a && contentOf(a), contentOf(b));
  return isSame(saved.service, live.service) && (!live.endpoints || isSame(saved.endpoints, live.endpoints));
}
