import { podsOf } from "../calls/endpoints.ts";
import { callersOfService } from "../calls/registered-callers.ts";
import { asIfWritten, type Change } from "../kube/cache/as-if-written.ts";
import { type KubeObject, keyOf } from "../kube/metadata.ts";
import { namespaces, pods } from "../kube/pods.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { describeLabels } from "../kube/selector.ts";
import { hasSelector, type Service, services } from "../kube/services.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../kube/webhooks.ts";
import { TokenBucket } from "../util/runtime/pacing.ts";
import type { Api, RequestOptions } from "./api.ts";
import { type Page, pathOf } from "./listing.ts";

/** Leaves half of the webhook's 3 s. */
const READ_TIMEOUT_MS = 1500;
const MAX_BACKENDS = 4;
/** For each backend. An operator can have hundreds of CRDs on one conversion webhook. */
const MAX_OWNERS = 6;

const OWNERS: readonly Resource[] = [...webhookConfigurations, apiServices, customResourceDefinitions];

/** One small list, and the objects of the cache that it replaces. */
interface Query {
  readonly resource: Resource;
  readonly namespace?: string | undefined;
  readonly selectors: RequestOptions["query"];
  readonly cached: readonly KubeObject[];
}

export interface Reading {
  /** The cache, with what was read laid over it. Use it at once. */
  readonly cluster: ClusterView;
  /** False if a part could not be read, and the cache may be behind there. */
  readonly isConfirmed: boolean;
}

/** Reads backends as the apiserver has them now: each Service, its pods and namespace, and the objects that call it. */
export class BackendReader {
  readonly #cache: ClusterView;
  readonly #api: Api;
  readonly #writes = new TokenBucket(30, 200);
  /** Anyone who reaches the guard can ask for a dry run, and must not use up what real writes need. */
  readonly #dryRuns = new TokenBucket(30, 200);

  constructor(cache: ClusterView, api: Api) {
    this.#cache = cache;
    this.#api = api;
  }

  /** Never rejects. */
  async read(backends: readonly Service[], isDryRun: boolean): Promise<Reading> {
    const unconfirmed = { cluster: this.#cache, isConfirmed: false };
    if (!(isDryRun ? this.#dryRuns : this.#writes).take()) return unconfirmed;
    const plans = backends.slice(0, MAX_BACKENDS).map((service) => this.#planFor(service));
    const isPartial = backends.length > MAX_BACKENDS || plans.some((plan) => plan.isPartial);
    try {
      const lists = await Promise.all(plans.flatMap(({ queries }) => queries).map((query) => this.#changesOf(query)));
      const changes = lists.flat();
      // If something has just gone, what was not read may have gone with it.
      const isConfirmed = !isPartial || !changes.some(({ removed }) => removed);
      return { cluster: asIfWritten(this.#cache, changes), isConfirmed };
    } catch {
      return unconfirmed;
    }
  }

  #planFor(service: Service): { queries: Query[]; isPartial: boolean } {
    const { name, namespace } = service.metadata;
    const callers = callersOfService(this.#cache, keyOf(service)).filter(({ failClosed }) => failClosed);
    const owners = OWNERS.flatMap((resource) => {
      const names = callers.flatMap(({ owner }) => (owner.kind === resource.kind ? owner.name : []));
      return Array.from(new Set(names), (each) => this.#byName(resource, each));
    });
    const queries = [
      this.#byName(services, name, namespace),
      this.#byName(namespaces, namespace),
      ...owners.slice(0, MAX_OWNERS),
    ];
    if (hasSelector(service)) {
      const selectors = { labelSelector: describeLabels(service.spec.selector) };
      queries.push({ resource: pods, namespace, selectors, cached: podsOf(this.#cache, service) });
    }
    return { queries, isPartial: owners.length > MAX_OWNERS };
  }

  /** The guard may list but not get. */
  #byName(resource: Resource, name: string, namespace?: string): Query {
    const cached = [this.#cache.get(resource, keyOf({ metadata: { name, namespace } })) ?? []].flat();
    return { resource, namespace, selectors: { fieldSelector: `metadata.name=${name}` }, cached };
  }

  async #changesOf({ resource, namespace, selectors, cached }: Query): Promise<Change[]> {
    const page = await this.#api.call("GET", pathOf(resource, namespace), {
      query: selectors,
      timeout: READ_TIMEOUT_MS,
    });
    const listed = ((page as Page).items ?? []).map(resource.read);
    const keys = new Set(listed.map(keyOf));
    return [
      ...listed.map((object) => ({ resource, object })),
      ...cached.filter((object) => !keys.has(keyOf(object))).map((object) => ({ resource, object, removed: true })),
    ];
  }
}
