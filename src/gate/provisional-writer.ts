import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { workloadsOf } from "../calls/endpoints.ts";
import { isNamedLikeWebhook, likelihoodOf } from "../calls/likely.ts";
import type { Api } from "../client/api.ts";
import { type Page, pathOf } from "../client/listing.ts";
import type { EvaluationContext } from "../engine/evaluation-context.ts";
import { canPredict } from "../health/prediction/predict.ts";
import { asIfWritten, type Change } from "../kube/cache/as-if-written.ts";
import { keyOf } from "../kube/metadata.ts";
import { REACHABILITIES_PATH, REACHABILITY, reachabilities } from "../kube/reachability.ts";
import type { ClusterView, Resource } from "../kube/resource.ts";
import { hasSelector, services, servicesSelecting } from "../kube/services.ts";
import { workloads } from "../kube/workloads.ts";
import type { Write } from "../rules/write.ts";
import { TokenBucket } from "../util/runtime/pacing.ts";
import { gateVersion } from "./dry-run.ts";
import {
  type BackendWrite,
  type EntryUpdate,
  isBackendWrite,
  mayBeCalled,
  patchOf,
  updatesFor,
} from "./provisional-entries.ts";

/** The chart's default. At most half of it is spent here: past it, the apiserver would admit even a Service that is refused. */
const WEBHOOK_TIMEOUT_MS = 3000;
const POLL_MS = 10;

/** How long an admitted object may take to reach the cache. */
const WATCH_DELAY_MS = 2000;

/** Changes the gate during a write's admission, and waits until that is in force, so that the rest of the apply meets it. */
export class ProvisionalWriter {
  readonly #api: Api;
  /** Each patch rewrites the whole status in etcd. Past these rates the gate is left to the leader. */
  readonly #refusals = new TokenBucket(30, 500);
  readonly #predictions = new TokenBucket(100, 200);
  readonly #lifts = new TokenBucket(100, 100);
  readonly #searches = new TokenBucket(100, 200);
  /** When a workload, or a likely backend's Service, was last admitted in each namespace. Oldest first. */
  readonly #admittedAt = new Map<string, number>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Undefined if the write does not concern the gate, or a rate limit is reached. The promise rejects if the gate was not told in time. */
  observe(
    write: Write,
    refused: boolean,
    context: EvaluationContext,
    timeoutMs = WEBHOOK_TIMEOUT_MS,
  ): Promise<void> | undefined {
    if (!isBackendWrite(write)) return undefined;
    const deadline = performance.now() + timeoutMs / 2;
    const search = !refused && this.#mayHaveUnseenPartner(write, context);
    const updates = updatesFor(write, refused, context);
    if ((updates.length === 0 && !search) || !this.#bucketFor(updates).take()) return undefined;
    // An unrouted address is a fault by itself, whatever else the apply holds.
    if (updates.some(({ recent }) => recent)) return this.#publish(updates, context.now, deadline);
    return withFreshNamespace(context.cluster, this.#api, write.object.metadata.namespace, timeoutMs / 3)
      .then(
        (cluster) => updatesFor(write, refused, { ...context, cluster }),
        // A cache that may be one write behind is good enough for anything but a denial.
        () => updates.filter(({ entry }) => entry?.map !== "deny"),
      )
      .then((confirmed) => this.#publish(confirmed, context.now, deadline));
  }

  /** A flood of one kind of write must not use up what another needs, least of all a repair. */
  #bucketFor(updates: readonly EntryUpdate[]): TokenBucket {
    if (updates.length === 0) return this.#searches;
    if (updates.some(({ recent }) => recent)) return this.#refusals;
    return updates.some(({ wasDenied }) => wasDenied) ? this.#lifts : this.#predictions;
  }

  /**
   * Whether the cache may lack this Service's workload, or this workload's Service, only because it is so new. That is
   * worth a request if the object is named like a webhook, or if this replica has just admitted what may be its partner.
   */
  #mayHaveUnseenPartner(write: BackendWrite, context: EvaluationContext): boolean {
    const { cluster } = context;
    if (write.operation !== "CREATE" || write.subject === "NetworkPolicy" || !canPredict(cluster)) return false;
    const { namespace } = write.object.metadata;
    if (write.subject === "Workload") {
      this.#noteAdmission(`Workload ${namespace}`);
      return (
        (isNamedLikeWebhook(write.object) || this.#wasJustAdmitted(`Service ${namespace}`)) &&
        servicesSelecting(cluster, namespace, write.object.spec.template.metadata.labels).length === 0
      );
    }
    const service = write.object;
    if (!hasSelector(service) || !service.spec.ports.some((port) => mayBeCalled(service, port, context))) return false;
    this.#noteAdmission(`Service ${namespace}`);
    const namedLikeWebhook = service.spec.ports.some((port) => likelihoodOf(service, port) === 2);
    return (
      (namedLikeWebhook || this.#wasJustAdmitted(`Workload ${namespace}`)) && workloadsOf(cluster, service).length === 0
    );
  }

  #noteAdmission(id: string): void {
    this.#admittedAt.delete(id);
    this.#admittedAt.set(id, performance.now());
    for (const each of this.#admittedAt.keys()) {
      if (this.#wasJustAdmitted(each)) return;
      this.#admittedAt.delete(each);
    }
  }

  #wasJustAdmitted(id: string): boolean {
    return performance.now() - (this.#admittedAt.get(id) ?? Number.NEGATIVE_INFINITY) < WATCH_DELAY_MS;
  }

  async #publish(updates: readonly EntryUpdate[], now: number, deadline: number): Promise<void> {
    if (updates.length === 0) return;
    const remainingMs = (): number => Math.max(1, Math.round(deadline - performance.now()));
    const patched = await this.#api.call("PATCH", `${REACHABILITIES_PATH}/${REACHABILITY}/status`, {
      body: { status: patchOf(updates, now) },
      metadataOnly: true,
      timeout: remainingMs(),
    });
    const written = BigInt(reachabilities.read(patched).metadata.resourceVersion ?? 0);
    while (performance.now() < deadline) {
      const inForce = await gateVersion(this.#api, remainingMs());
      if (inForce === undefined || inForce >= written) return;
      await sleep(POLL_MS);
    }
    throw new Error("the provisional entry did not take effect in time");
  }
}

/** A write is waiting. Objects past this many are taken from the cache. */
const MAX_OBJECTS = 250;

/**
 * The cluster, with the gate and one namespace's Services and workloads as the apiserver has them now. The previous
 * write of an apply may have gone to another replica, and be in no cache yet.
 */
async function withFreshNamespace(
  cluster: ClusterView,
  api: Api,
  namespace: string,
  timeout: number,
): Promise<ClusterView> {
  const changesTo = async (resource: Resource, within?: string): Promise<Change[]> => {
    const page = (await api.call("GET", pathOf(resource, within), { query: { limit: MAX_OBJECTS }, timeout })) as Page;
    const listed = (page.items ?? []).map(resource.read);
    const keys = new Set(listed.map(keyOf));
    const cached = page.metadata.continue ? [] : cluster.list(resource);
    return [
      ...listed
        .filter((object) => !isDeepStrictEqual(object, cluster.get(resource, keyOf(object))))
        .map((object) => ({ resource, object })),
      ...cached
        .filter((object) => object.metadata.namespace === within && !keys.has(keyOf(object)))
        .map((object) => ({ resource, object, removed: true })),
    ];
  };
  const namespaced = [services, ...workloads].map((resource) => changesTo(resource, namespace));
  return asIfWritten(cluster, (await Promise.all([changesTo(reachabilities), ...namespaced])).flat());
}
