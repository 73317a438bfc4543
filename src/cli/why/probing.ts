import { mayMatch, timeoutSecondsOf } from "../../calls/matching.ts";
import { nameOfCaller, type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import type { Api } from "../../client/api.ts";
import { type CallerHealth, healthOf } from "../../health/health.ts";
import type { Settings } from "../../health/world.ts";
import type { Cache } from "../../kube/cache/cache.ts";
import type { DryRunWrite } from "../../probe/calls/dry-run.ts";
import type { Unknown } from "../../util/fact.ts";
import { probeCallers } from "../doctor-probe.ts";
import type { Progress } from "../progress.ts";
import { addEvents } from "../read-cluster.ts";
import { readSurroundings } from "./surroundings.ts";
import type { Sent } from "./try-file.ts";

interface Setup {
  readonly api: Api;
  readonly cluster: Cache;
  readonly settings: Settings;
  readonly progress: Progress;
  /** What the pasted text says, which stays in view meanwhile. */
  readonly ofText: readonly string[];
}

/** Probes each caller that `why` is asked about once, and shows on a terminal what is known of them so far. */
export class Probing {
  readonly #setup: Setup;
  readonly #callers = new Set<RegisteredCaller>();
  #unchecked: Promise<Unknown[]> = Promise.resolve([]);

  constructor(setup: Setup) {
    this.#setup = setup;
  }

  /** Starts after the probes that are under way, since each run has a canary to remove on Ctrl-C. */
  add(callers: readonly RegisteredCaller[], failingWrite?: DryRunWrite): void {
    const added = [...new Set(callers)].filter((caller) => !this.#callers.has(caller));
    if (added.length === 0) return;
    for (const caller of added) this.#callers.add(caller);
    this.#unchecked = this.#unchecked.then(async (earlier) => [
      ...earlier,
      ...(await this.#probe(added, failingWrite)),
    ]);
    // `finished` throws the error, but may be called much later.
    this.#unchecked.catch(() => {});
  }

  /** Probes the webhooks that may be holding up these writes, so that their timeouts are waited out only once. */
  addCalledBy(waiting: readonly Sent[]): void {
    const requests = waiting.flatMap(({ request }) =>
      ["CREATE", "UPDATE"].map((operation) => ({ ...request, operation })),
    );
    const callers = registeredCallers(this.#setup.cluster).filter(
      ({ webhook }) => webhook && requests.some((request) => mayMatch(webhook, request)),
    );
    this.add(callers, waiting.length === 1 ? waiting[0]?.write : undefined);
  }

  /** Resolves to what could not be checked, once every result is in the cache. */
  finished(): Promise<Unknown[]> {
    return this.#unchecked;
  }

  async #probe(callers: readonly RegisteredCaller[], failingWrite: DryRunWrite | undefined): Promise<Unknown[]> {
    const { api, cluster, settings, progress } = this.#setup;
    await readSurroundings(cluster, api, callers);
    const onResult = (): void => progress.preview(() => this.#describe());
    onResult();
    const listeners = { onProgress: (text: string) => progress.show(text), onResult, onExit: () => progress.end() };
    const unchecked = await Promise.all([
      probeCallers(cluster, api, { callers, settings, failingWrite, ...listeners }),
      addEvents(cluster, api, callers).finally(onResult),
    ]);
    return unchecked.flat();
  }

  #describe(): string[] {
    const { api, cluster, settings, ofText } = this.#setup;
    const health = [...this.#callers].map((caller) => healthOf(caller, { cluster, settings, now: api.now() }));
    const faultsFirst = health.toSorted((a, b) => b.faults.length - a.faults.length);
    return [...ofText, ...new Set(faultsFirst.map(describeSoFar))];
  }
}

function describeSoFar({ caller, state, faults: [fault] }: CallerHealth): string {
  if (fault) return `${fault.proof === "proven" ? "So far" : "Suspected so far"}: ${fault.message}`;
  const name = nameOfCaller(caller);
  if (state === "up") return `So far: ${name} answers.`;
  if (state !== "reachable") return `So far: the cluster's objects show no fault of ${name}, at ${caller.backend.key}.`;
  const limit = caller.webhook ? `, which may take ${timeoutSecondsOf(caller.webhook)} s` : "";
  return `So far: the path to ${name} works. Waiting for its answer to a real call${limit}.`;
}
