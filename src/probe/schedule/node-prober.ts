import pMap from "p-map";
import { egressOf } from "../../calls/egress.ts";
import type { LiveState } from "../../client/live-state.ts";
import { type NodePath, updateSurvey } from "../../evidence/probe-results.ts";
import { podCIDRsOf } from "../../kube/nodes.ts";
import { networkOf } from "../../network/active-cni.ts";
import { inSlices } from "../../util/runtime/pacing.ts";
import type { Apiservers } from "../apiservers.ts";
import type { Canary } from "../canary/canary.ts";
import { declaredAddressOf, type FindOwnAddress, nodesToProbe, probeNode } from "../probe-node.ts";
import { canarySources, directSource, localApiserver } from "../sources.ts";

const MAX_NODES_PER_ROUND = 100;
const CONCURRENCY = 32;

/** The apiserver keeps a client and metric series for each address that it is made to connect to. */
const MAX_NODES_BY_CANARY = 32;
const CANARY_CONCURRENCY = 8;

/** Each request through the canary counts as an error in the apiserver. While all is well, one node is tried in this time. */
const HEALTHY_RECHECK_MS = 5 * 60_000;
/** A denial must lift within two minutes of the repair, which only the apiserver may be able to see. */
const FAILING_RECHECK_MS = 60_000;

/** A failure stops counting unless a later round finds it again. */
const FAILURE_VALID_MS = 90_000;

interface CanaryResult {
  readonly path: NodePath;
  readonly recheckAt: number;
}

/**
 * Finds out, for each node in turn, whether the apiservers reach its pods. Direct connections are cheap, so they run in
 * every round. Where they may take another path than an apiserver's, they only show when to ask through the canary.
 */
export class NodeProber {
  readonly #state: LiveState;
  readonly #canary: Canary;
  readonly #apiservers: Apiservers;
  readonly #direct = new Map<string, NodePath>();
  readonly #byCanary = new Map<string, CanaryResult>();
  readonly #paths = new Map<string, NodePath>();
  /** The own address at which each node has answered: if it was a guess, the node really has it. */
  readonly #answeredAt = new Map<string, string>();
  #next = 0;

  constructor(state: LiveState, canary: Canary, apiservers: Apiservers) {
    this.#state = state;
    this.#canary = canary;
    this.#apiservers = apiservers;
  }

  async round(term: AbortSignal): Promise<void> {
    const { cache } = this.#state;
    const onApiserverPath = localApiserver(cache) !== undefined && !egressOf(cache).tunnelled;
    const candidates = await inSlices(nodesToProbe(cache, this.#ownAddressOf));
    const all = onApiserverPath ? candidates : candidates.slice(0, MAX_NODES_BY_CANARY);
    this.#forgetAllBut(new Set(all));

    const batch = this.#nextBatch(all);
    const changed = await this.#connectDirectly(batch, term);
    // From another host, a fault of one node may show as a change of any.
    for (const name of onApiserverPath || changed.length === 0 ? changed : all) this.#byCanary.delete(name);
    const inDoubt = batch.filter((name) => !onApiserverPath || isUnprovenFailure(this.#direct.get(name)));
    await this.#askApiservers(inDoubt.slice(0, MAX_NODES_BY_CANARY), term);

    this.#conclude(batch, onApiserverPath);
    const paths = all.flatMap((name) => this.#paths.get(name) ?? []);
    if (!term.aborted) updateSurvey(cache, { nodes: paths });
  }

  #conclude(batch: readonly string[], onApiserverPath: boolean): void {
    // If the apiservers were asked and confirm no failure, their calls may take a tunnel that no object shows.
    const trustsFailures =
      this.#canary.trouble !== undefined ||
      [...this.#byCanary.values()].some(({ path }) => path.state === "pods-unreachable");
    for (const name of batch) {
      const seen = this.#direct.get(name);
      const direct = onApiserverPath && (trustsFailures || !isUnprovenFailure(seen)) ? seen : undefined;
      const path = pathFrom(direct, this.#byCanary.get(name)?.path, this.#state.now());
      if (path?.state === "reachable") this.#noteAnswer(path);
      if (path) this.#paths.set(name, path);
      else this.#paths.delete(name);
    }
  }

  /** A pod that answers on a node whose own address had fallen silent points to a new firewall. */
  #noteAnswer({ name, address }: NodePath): void {
    const last = this.#paths.get(name);
    if (address) this.#answeredAt.set(name, address);
    else if (last?.address && last.state !== "reachable") this.#answeredAt.delete(name);
  }

  /** Where the CNI is not known, a node often has the first address of its podCIDR, as under Flannel and k3s. */
  readonly #ownAddressOf: FindOwnAddress = (cluster, node) => {
    if (networkOf(cluster).known) return declaredAddressOf(cluster, node);
    const address = podCIDRsOf(node)[0]?.split("/")[0];
    return address ? { address, guessed: this.#answeredAt.get(node.metadata.name) !== address } : undefined;
  };

  #forgetAllBut(names: ReadonlySet<string>): void {
    for (const map of [this.#direct, this.#byCanary, this.#paths, this.#answeredAt]) {
      for (const name of map.keys()) if (!names.has(name)) map.delete(name);
    }
  }

  /** The unreachable nodes, and the next of the others. */
  #nextBatch(all: readonly string[]): string[] {
    const unreachable = all
      .filter((name) => this.#paths.get(name)?.state === "pods-unreachable")
      .slice(0, MAX_NODES_PER_ROUND);
    const start = this.#next < all.length ? this.#next : 0;
    this.#next = start + MAX_NODES_PER_ROUND;
    return [...new Set([...unreachable, ...all.slice(start, this.#next)])];
  }

  /** Returns the nodes whose state has changed. */
  async #connectDirectly(names: readonly string[], term: AbortSignal): Promise<string[]> {
    const { cache } = this.#state;
    const source = directSource(cache);
    const sample = async (name: string): Promise<string[]> => {
      if (term.aborted) return [];
      const old = this.#direct.get(name);
      const path = await probeNode(cache, name, [source], this.#ownAddressOf);
      this.#direct.set(name, path);
      return old && old.state !== path.state ? [name] : [];
    };
    return (await pMap(names, sample, { concurrency: CONCURRENCY })).flat();
  }

  async #askApiservers(names: readonly string[], term: AbortSignal): Promise<void> {
    const { cache, now } = this.#state;
    const due = names.filter((name) => now() >= (this.#byCanary.get(name)?.recheckAt ?? 0));
    if (due.length === 0) return;
    const sources = canarySources(cache, this.#canary, await this.#apiservers.list(), "speculative");
    const ask = async (name: string): Promise<void> => {
      if (term.aborted) return;
      const path = await probeNode(cache, name, sources, this.#ownAddressOf);
      // If a direct connection learns nothing either, the node has nothing to sample and there is no hurry.
      const failing =
        path.state === "pods-unreachable" || (path.state === "unknown" && this.#direct.get(name)?.state !== "unknown");
      const delayMs = failing ? FAILING_RECHECK_MS : HEALTHY_RECHECK_MS * names.length;
      this.#byCanary.set(name, { path, recheckAt: now() + delayMs });
    };
    await pMap(due, ask, { concurrency: CANARY_CONCURRENCY });
  }
}

function isUnprovenFailure(path: NodePath | undefined): boolean {
  return path?.state === "pods-unreachable" && !path.proven;
}

/** What the apiservers found counts first. An answer to a direct connection on their path needs no confirmation. */
function pathFrom(direct: NodePath | undefined, byCanary: NodePath | undefined, now: number): NodePath | undefined {
  if (direct?.state === "reachable") return { ...direct, proven: true };
  const path = byCanary && byCanary.state !== "unknown" ? byCanary : (direct ?? byCanary);
  return path?.state === "pods-unreachable" && path.proven ? { ...path, until: now + FAILURE_VALID_MS } : path;
}
