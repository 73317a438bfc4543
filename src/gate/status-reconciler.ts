import { parseBackend } from "../calls/caller.ts";
import { type Api, hasStatus } from "../client/api.ts";
import type { LiveState } from "../client/live-state.ts";
import type { Rereader } from "../client/rereader.ts";
import { deletionsToPublish } from "../engine/deletions.ts";
import type { EvaluationContext } from "../engine/evaluation-context.ts";
import { callCounts } from "../evidence/call-results.ts";
import { probeResults, storedNodePath, surveyOf } from "../evidence/probe-results.ts";
import { digestOf } from "../files/policy-reloader.ts";
import { type Condition, withTransitionTimes } from "../kube/conditions.ts";
import { type KubeObject, timeOf, timestampOf } from "../kube/metadata.ts";
import {
  ALL_NAMESPACES,
  REACHABILITIES_PATH,
  REACHABILITY,
  type Reachability,
  reachabilities,
} from "../kube/reachability.ts";
import type { ClusterView } from "../kube/resource.ts";
import { networkOf } from "../network/active-cni.ts";
import { allocatorOf } from "../network/allocator.ts";
import { routedOf } from "../network/routing.ts";
import { withoutBlanks } from "../util/decode.ts";
import { mergePatch } from "../util/merge-patch.ts";
import { FAMILIES } from "../util/net/address.ts";
import { inSlices } from "../util/runtime/pacing.ts";
import type { BackendReconciler, Pass } from "./backend-reconciler.ts";
import { entryIn, judgeBackend } from "./entries.ts";
import type { Gate } from "./gate-builder.ts";
import { keepProvisional } from "./keep-provisional.ts";

/** How long the gate stays in force after the last leader's death, and how often a live one renews that. */
const VALIDITY_MS = 60_000;
const RENEW_EVERY_MS = 15_000;
const MAX_PATCH_ATTEMPTS = 3;

const REREAD_EVERY_MS = 60_000;
const MAX_DENIALS_REREAD = 3;

const MAX_PUBLISHED_NODES = 500;
const MAX_PUBLISHED_COUNTS = 200;
const MAX_NAMESPACES_LEFT_OUT = 500;

/** What the leader's other work adds to the status. */
export interface Summary {
  readonly conditions: readonly Condition[];
  readonly failing: number;
  readonly findings: readonly string[];
  readonly unknown: readonly string[];
}

/** Keeps the Reachability object, and so the gate, equal to what `judge` would say. */
export class StatusReconciler {
  /** These four describe the last pass. */
  omitted = 0;
  omittedDenials: Pass["omittedDenials"] = 0;
  leftOut: Pass["leftOut"] = [];
  crashes: Pass["crashes"] = [];
  readonly #state: LiveState;
  readonly #api: Api;
  readonly #backends: BackendReconciler;
  readonly #rereader: Rereader;
  #rereadAt = 0;

  constructor(state: LiveState, api: Api, backends: BackendReconciler, rereader: Rereader) {
    this.#state = state;
    this.#api = api;
    this.#backends = backends;
    this.#rereader = rereader;
  }

  /** Reconciles the backends that are due, and patches the status if anything in it differs. */
  async reconcile(summarise: () => Summary, term: AbortSignal): Promise<void> {
    let gate = await this.#runPass();
    const rereading = this.#rereadDenials(gate);
    if (rereading) gate = await rereading.then(() => this.#runPass());
    let stored = this.#state.cache.get(reachabilities, REACHABILITY) ?? (await this.#getOrCreate());
    for (let attempt = 1; !term.aborted; attempt++) {
      try {
        return await this.#patch(stored, this.#wantedStatus(gate, stored.status, summarise()));
      } catch (error) {
        if (!hasStatus(error, 409) || attempt === MAX_PATCH_ATTEMPTS) throw error;
        stored = await this.#getOrCreate();
      }
    }
  }

  async #runPass(): Promise<Gate> {
    const { gate, ...shortfalls } = await inSlices(this.#backends.runPass(this.#state.context()));
    Object.assign(this, shortfalls, { omitted: gate.omitted });
    return gate;
  }

  /** Reads again what new denials rest on, and now and then what standing ones do, so that a stalled watch causes none. */
  #rereadDenials({ deny }: Gate): Promise<void> | undefined {
    const context = this.#state.context();
    const published = context.cluster.get(reachabilities, REACHABILITY)?.status ?? {};
    const added = Object.keys(deny).filter((key) => entryIn(published, key)?.map !== "deny");
    const keys = added.length > 0 || context.now < this.#rereadAt ? added : Object.keys(deny);
    if (keys.length === 0) return undefined;
    this.#rereadAt = context.now + REREAD_EVERY_MS;
    const targets = keys.slice(0, MAX_DENIALS_REREAD).flatMap((key) => parseBackend(key)?.service ?? []);
    return this.#rereader.confirm("gate", () => targets.map((target) => judgeBackend(target, context)));
  }

  #wantedStatus(gate: Gate, stored: Reachability["status"], summary: Summary): object {
    const context = this.#state.context();
    const remainingMs = (timeOf(String(stored.validUntil)) ?? 0) - context.now;
    return {
      ...keepProvisional(gate, stored, context),
      leftOut: namespacesOf(this.leftOut),
      deleted: deletionsToPublish(context),
      verdicts: context.cluster.derive(publishedResults),
      failedCalls: context.cluster.derive(publishedCounts),
      survey: context.cluster.derive(publishedSurvey),
      ...rangesOf(context),
      ...summary,
      conditions: withTransitionTimes(summary.conditions, stored.conditions, context.now),
      policy: digestOf(context.policy),
      validUntil:
        remainingMs > VALIDITY_MS - RENEW_EVERY_MS && remainingMs <= VALIDITY_MS
          ? stored.validUntil
          : timestampOf(context.now + VALIDITY_MS),
    };
  }

  /** Fails with a conflict if a replica has written in the meantime, so that no provisional entry is undone unseen. */
  async #patch({ metadata: { resourceVersion }, status: stored }: Reachability, wanted: object): Promise<void> {
    const status = mergePatch(stored, wanted);
    if (!status) return;
    await this.#api.call("PATCH", `${REACHABILITIES_PATH}/${REACHABILITY}/status`, {
      body: { metadata: { resourceVersion }, status },
      metadataOnly: true,
    });
  }

  async #getOrCreate(): Promise<Reachability> {
    const { apiVersion, kind, read } = reachabilities;
    try {
      return read(await this.#api.call("GET", `${REACHABILITIES_PATH}/${REACHABILITY}`));
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      return read(
        await this.#api.call("POST", REACHABILITIES_PATH, {
          body: { apiVersion, kind, metadata: { name: REACHABILITY } },
        }),
      );
    }
  }
}

function namespacesOf(keys: readonly string[]): string[] {
  const namespaces = new Set(keys.flatMap((key) => parseBackend(key)?.service?.namespace ?? []));
  return namespaces.size > MAX_NAMESPACES_LEFT_OUT ? [ALL_NAMESPACES] : [...namespaces].sort();
}

/** The value as the apiserver will store it, so that the two compare equal. */
function asStored(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value, withoutBlanks));
}

function byName(records: readonly KubeObject[]): object {
  return Object.fromEntries(records.map(({ metadata, ...record }) => [metadata.name, asStored(record)]));
}

function publishedResults(cluster: ClusterView): object {
  return byName(cluster.list(probeResults));
}

/** Only those with a failure: the others change at every reading, and say little that a probe does not. */
function publishedCounts(cluster: ClusterView): object {
  const failed = cluster.list(callCounts).filter(({ counts }) => counts.failures + counts.cancelled > 0);
  return byName(failed.slice(0, MAX_PUBLISHED_COUNTS));
}

function publishedSurvey(cluster: ClusterView): unknown {
  const { trouble, nodes } = surveyOf(cluster);
  const unreachableFirst = ["pods-unreachable", "reachable"].flatMap((state) =>
    nodes.filter((node) => node.state === state),
  );
  return asStored({ trouble, nodes: unreachableFirst.slice(0, MAX_PUBLISHED_NODES).map(storedNodePath) });
}

function rangesOf({ cluster, policy }: EvaluationContext): object {
  const [network, allocator] = [networkOf(cluster), allocatorOf(cluster)];
  const routed = FAMILIES.map((family) => routedOf(cluster, family, policy.settings.routedServiceCIDRs))
    .flatMap((fact) => (fact.known ? [fact.value] : []))
    .map((value) => (value === "any" ? value : String(value.ranges)));
  return {
    cni: network.known ? network.value.name : "unknown",
    allocated: allocator.known ? String(allocator.value.ranges) : "unknown",
    routed: [...new Set(routed)].join() || "unknown",
  };
}
