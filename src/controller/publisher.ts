import { liveRecords } from "../gate/ahead.ts";
import { type Entry, gateOf } from "../gate/entries.ts";
import { mergePatch } from "../gate/merge-patch.ts";
import { Recall } from "../gate/recall.ts";
import type { Candidate, Roster } from "../gate/roster.ts";
import type { Scene } from "../gate/scene.ts";
import { timeOf } from "../kube/metadata.ts";
import { REACHABILITIES_PATH, REACHABILITY, type Reachability, reachabilities } from "../kube/reachability.ts";
import { isMapping, withoutBlanks } from "../kube/shape.ts";
import { FAMILIES } from "../net/address.ts";
import { allocatorOf } from "../snapshot/allocator.ts";
import { surveyOf, type Verdict, verdicts } from "../snapshot/evidence.ts";
import { networkOf, routedOf } from "../snapshot/routing.ts";
import { sharing } from "../snapshot/sharing.ts";
import { type Api, hasStatus } from "../sources/api.ts";
import { type Condition, stamped, stampOf } from "./conditions.ts";
import type { Guard } from "./guard.ts";
import { inSlices } from "./pacing.ts";
import { digestOf } from "./policy-keeper.ts";

/** How long the gate stays shut after the last leader's death, and how often a live one renews that. */
const VALIDITY = 60_000;
const RENEWAL = 15_000;
const MOST_DARK_NODES = 50;

/** What the leader's other work adds to the status. */
export interface Summary {
  readonly conditions: readonly Condition[];
  readonly failing: number;
  readonly findings: readonly string[];
  readonly unknown: readonly string[];
}

/** Keeps the Reachability object, and so the gate, equal to what `judge` would say. */
export class Publisher {
  omitted = 0;
  readonly #guard: Guard;
  readonly #api: Api;
  readonly #roster: Roster;
  readonly #entries = new Recall<Entry>();

  constructor(guard: Guard, api: Api, roster: Roster) {
    this.#guard = guard;
    this.#api = api;
    this.#roster = roster;
  }

  async publish(probed: readonly Candidate[], summarise: () => Summary, term: AbortSignal): Promise<void> {
    // Read before judging, so that what a replica adds in the meantime is not taken for a leftover.
    const { status: stored } = await this.#object();
    const scene = this.#guard.scene();
    const gate = await inSlices(gateOf(this.#roster.toPublish(probed, scene), scene, this.#entries));
    const evidence = await inSlices(evidenceOf(scene, stored.verdicts));
    const summary = summarise();
    const left = (timeOf(String(stored.validUntil)) ?? 0) - scene.now;
    const wanted = {
      ...gate,
      ...evidence,
      ...rangesOf(scene),
      ...summary,
      conditions: stamped(summary.conditions, stored.conditions, scene.now),
      policy: digestOf(scene.policy),
      recent: liveRecords(stored.recent, scene),
      validUntil: left > VALIDITY - RENEWAL && left <= VALIDITY ? stored.validUntil : stampOf(scene.now + VALIDITY),
    };
    this.omitted = gate.omitted;
    const status = mergePatch(stored, wanted);
    if (!status || term.aborted) return;
    await this.#api.call("PATCH", `${REACHABILITIES_PATH}/${REACHABILITY}/status`, { body: { status }, brief: true });
  }

  async #object(): Promise<Reachability> {
    const watched = this.#guard.snapshot.get(reachabilities, REACHABILITY);
    if (watched) return watched;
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

function plain(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value, withoutBlanks));
}

const written = new WeakMap<Verdict, unknown>();

function* evidenceOf({ cluster }: Scene, stored: unknown): Generator<void, object> {
  const byBackend: Record<string, unknown> = {};
  for (const verdict of cluster.list(verdicts)) {
    const { name } = verdict.metadata;
    const wanted = written.get(verdict) ?? plain({ ...verdict, metadata: undefined });
    // Once it is stored, the stored object takes its place, and the next comparison is one of identity.
    byBackend[name] = sharing(wanted, isMapping(stored) ? stored[name] : undefined);
    written.set(verdict, byBackend[name]);
    yield;
  }
  const { trouble, nodes } = surveyOf(cluster);
  const dark = nodes.filter(({ state }) => state === "dark").slice(0, MOST_DARK_NODES);
  return { verdicts: byBackend, survey: plain({ trouble, nodes: dark }) };
}

function rangesOf({ cluster, policy }: Scene): object {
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
