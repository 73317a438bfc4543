import { serviceBackend } from "../calls/caller.ts";
import type { Api } from "../client/api.ts";
import { type Outcome, speaksTls } from "../evidence/outcome.ts";
import type { ClusterView } from "../kube/resource.ts";
import { type Attempt, attemptAt, type Connector, unknownOutcome } from "./attempt.ts";
import { readCounters } from "./counters.ts";
import { SHORT_TIMEOUT_SECONDS } from "./probe-from.ts";
import { backendsOnPodNetwork } from "./service-calls.ts";

export const ANOTHER_PATH = "behind a proxy or tunnel, a connection by address takes another path";
const NOT_SHOWN =
  "nothing shows whether the apiserver calls Services through a tunnel: its flags are hidden, and its /metrics cannot be read";

type Way = "direct" | "tunnel" | "unknown";

/** An apiserver's way changes only when it restarts with other flags. An unknown one is worth asking about sooner. */
const VALID_FOR_MS: Readonly<Record<Way, number>> = { direct: 600_000, tunnel: 600_000, unknown: 30_000 };

const MAX_COMPARED_BACKENDS = 4;

const APISERVER_SERVICE = serviceBackend({ namespace: "default", name: "kubernetes", port: 443 });

/**
 * A tunnel carries only calls to Services. Behind one, the apiserver's host may reach no pod while every webhook works.
 * So where the apiserver's flags are hidden, a silent address counts only once it is shown that there is no tunnel.
 */
class TunnelCheck {
  readonly #apiserver: Api;
  #pending: Promise<Way> | undefined;
  #last: { readonly way: Way; readonly until: number } | undefined;

  constructor(apiserver: Api) {
    this.#apiserver = apiserver;
  }

  async connectByAddress(cluster: ClusterView, attempt: Attempt, connect: Connector): Promise<Outcome> {
    if (this.#known() === "tunnel") return unknownOutcome(ANOTHER_PATH);
    const outcome = await connect(attempt);
    if (outcome.result !== "silent") return outcome;
    const way = this.#known() ?? (await this.#find(cluster, connect));
    return way === "direct" ? outcome : unknownOutcome(way === "tunnel" ? ANOTHER_PATH : NOT_SHOWN);
  }

  #known(): Way | undefined {
    return this.#last && performance.now() < this.#last.until ? this.#last.way : undefined;
  }

  #find(cluster: ClusterView, connect: Connector): Promise<Way> {
    this.#pending ??= this.#wayByMetrics(connect)
      .then((way) => way ?? wayByComparison(cluster, connect))
      .then((way) => {
        this.#last = { way, until: performance.now() + VALID_FOR_MS[way] };
        this.#pending = undefined;
        return way;
      });
    return this.#pending;
  }

  /** A tunnel's metrics appear with the first connection through it, so first call a Service that every cluster has. */
  async #wayByMetrics(connect: Connector): Promise<Way | undefined> {
    const call = await connect({ backend: APISERVER_SERVICE, timeoutSeconds: 1 });
    if (call.result === "tunnel") return "tunnel";
    const counters = await readCounters(this.#apiserver).catch(() => undefined);
    if (counters?.tunnelled) return "tunnel";
    return counters && call.result !== "unknown" ? "direct" : undefined;
  }
}

/** Calls a few backends both ways. One that answers both shows agreement; one that answers only as a Service, a tunnel. */
async function wayByComparison(cluster: ClusterView, connect: Connector): Promise<Way> {
  const ways = await Promise.all(
    backendsOnPodNetwork(cluster)
      .slice(0, MAX_COMPARED_BACKENDS)
      .map(async ({ backend, endpoints }): Promise<Way> => {
        const [call, ...byAddress] = await Promise.all([
          connect({ backend, timeoutSeconds: SHORT_TIMEOUT_SECONDS }),
          ...endpoints.map(({ address, port }) => connect(attemptAt(address, port, SHORT_TIMEOUT_SECONDS))),
        ]);
        if (!speaksTls(call)) return "unknown";
        if (byAddress.some(speaksTls)) return "direct";
        return byAddress.every(({ result }) => result === "silent") ? "tunnel" : "unknown";
      }),
  );
  return (["tunnel", "direct"] as const).find((way) => ways.includes(way)) ?? "unknown";
}

const checks = new WeakMap<Api, TunnelCheck>();

/** One check for each apiserver, shared by all the probes that go through it. */
export function tunnelCheckOf(apiserver: Api): TunnelCheck {
  const check = checks.get(apiserver) ?? new TunnelCheck(apiserver);
  checks.set(apiserver, check);
  return check;
}
