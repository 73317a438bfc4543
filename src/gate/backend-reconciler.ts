import type { EvaluationContext } from "../engine/evaluation-context.ts";
import type { Judgement } from "../engine/judge.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { ReaderIndex } from "../kube/cache/reads.ts";
import type { Resource } from "../kube/resource.ts";
import { BackendIndex, type Candidate } from "../probe/schedule/backend-index.ts";
import type { Prober } from "../probe/schedule/prober.ts";
import { type BackendJudgement, entryIn, judgeBackend } from "./entries.ts";
import { type Gate, GateBuilder } from "./gate-builder.ts";

/** How soon an entry that depends on the time, such as on the end of a startup grace, is judged again. */
const REQUEUE_AFTER_MS = 1000;

/** A safety net only: every change that bears on a backend queues it. */
const RESYNC_PERIOD_MS = 5 * 60_000;

interface Reconciled {
  readonly role: Candidate["role"];
  /** Absent for a URL, which the gate does not judge. */
  readonly judgement: BackendJudgement | undefined;
}

export interface Pass {
  readonly gate: Gate;
  /** The keys of the backends that are unverified for lack of room, in the gate or among the probes. */
  readonly leftOut: readonly string[];
  /** How many backends that did not fit into the gate are denied, or may be. */
  readonly omittedDenials: number;
  /** The rules that threw. The backends that they were judging are unknown. */
  readonly crashes: Judgement["crashes"];
}

/**
 * Keeps each backend's probes and gate entry up to date. It records what a backend's last reconcile read from the cache,
 * its probe result included, and a change to any of that queues the backend's key.
 */
export class BackendReconciler {
  readonly #cache: Cache;
  readonly #prober: Prober | undefined;
  readonly #index = new BackendIndex();
  readonly #queue = new WorkQueue();
  readonly #readers = new ReaderIndex<string>();
  readonly #reconciled = new Map<string, Reconciled>();
  #resyncAt = 0;

  /** There is no prober when probing is off. */
  constructor(cache: Cache, prober?: Prober) {
    this.#cache = cache;
    this.#prober = prober;
  }

  /** Takes a change as a `Listener` gets it, and queues the backends that it affects. Returns whether to run a pass soon. */
  enqueue(context: EvaluationContext, resource?: Resource, key?: string, indexKeys: readonly string[] = []): boolean {
    if (!resource || key === undefined) {
      this.#resyncAt = 0;
      return true;
    }
    const affected = this.#readers.affectedBy(resource, [key, ...indexKeys]);
    for (const backendKey of affected) this.#queue.add(backendKey);
    return this.#index.noteChange(resource, key, context) || affected.length > 0;
  }

  /** Reconciles the backends that are due, most important first, and builds the gate. Yields so that the caller can pause. */
  *runPass(context: EvaluationContext): Generator<void, Pass> {
    if (context.now >= this.#resyncAt) {
      this.#resyncAt = context.now + RESYNC_PERIOD_MS;
      for (const key of this.#reconciled.keys()) this.#queue.add(key);
    }
    const candidates = yield* this.#index.candidates(context);
    this.#prober?.prune(candidates, context.now);

    const builder = new GateBuilder();
    const unwanted = new Set(this.#reconciled.keys());
    for (const candidate of candidates) {
      const { backend, role } = candidate;
      if (role === "unprobed" && !builder.hasRoom) {
        builder.skip(backend.key);
        continue;
      }
      unwanted.delete(backend.key);
      if (this.#reconciled.get(backend.key)?.role !== role || this.#queue.isDue(backend.key, context.now)) {
        yield this.#reconcile(candidate, context);
      }
      builder.add(candidate, this.#reconciled.get(backend.key)?.judgement?.entry);
    }
    for (const key of unwanted) this.#forget(key);

    const rotated = this.#prober?.finishPass(candidates, context.now);
    if (rotated) this.#queue.add(rotated);
    return this.#finish(builder, context);
  }

  #finish(builder: GateBuilder, context: EvaluationContext): Pass {
    const { gate, omissions } = builder.build(context);
    const unprobed = [...this.#index.crowdedOut, ...(this.#prober?.overBudget ?? [])];
    const leftOut = [...new Set([...omissions.keys, ...unprobed.filter((key) => !entryIn(gate, key))])];
    const crashes = [...this.#reconciled.values()].flatMap(({ judgement }) => judgement?.crashes ?? []);
    const onePerRule = new Map(crashes.map((crash) => [crash.rule, crash]));
    return { gate, leftOut, omittedDenials: omissions.denials, crashes: [...onePerRule.values()] };
  }

  /** Starts the backend's probes if any are due, and judges it by what is known now. */
  #reconcile(candidate: Candidate, context: EvaluationContext): void {
    const { key, service } = candidate.backend;
    this.#queue.remove(key);
    const { value: judgement, reads } = this.#cache.track(() => {
      if (this.#prober && candidate.role !== "unprobed")
        this.#queue.add(key, this.#prober.probeIfDue(candidate, context));
      const requeue = (): void => this.#queue.add(key, context.now + REQUEUE_AFTER_MS);
      return service && judgeBackend(service, onReadingTime(context, requeue));
    });
    this.#readers.set(key, reads);
    this.#reconciled.set(key, { role: candidate.role, judgement });
  }

  #forget(key: string): void {
    this.#queue.remove(key);
    this.#readers.delete(key);
    this.#reconciled.delete(key);
  }
}

/** The same context, which calls `listener` whenever its time is read. */
function onReadingTime(context: EvaluationContext, listener: () => void): EvaluationContext {
  return {
    ...context,
    get now() {
      listener();
      return context.now;
    },
  };
}

/** Keys that wait to be reconciled. A key that is added twice waits once, until the earlier of its times. */
class WorkQueue {
  readonly #dueAt = new Map<string, number>();

  /** With no time, the key is due at once. */
  add(key: string, dueAt = 0): void {
    if (dueAt < (this.#dueAt.get(key) ?? Number.POSITIVE_INFINITY)) this.#dueAt.set(key, dueAt);
  }

  isDue(key: string, now: number): boolean {
    return (this.#dueAt.get(key) ?? Number.POSITIVE_INFINITY) <= now;
  }

  remove(key: string): void {
    this.#dueAt.delete(key);
  }
}
