import { setTimeout as sleep } from "node:timers/promises";
import { KuryrConf, kuryrConfigIn } from "../cni/kuryr/conf.ts";
import { type NeutronSubnet, neutronSubnets } from "../cni/kuryr/subnets.ts";
import type { ConfigMap } from "../kube/config-maps.ts";
import type { Objects } from "../kube/feed.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";
import { fetchSubnet, logIn, Trouble } from "./neutron-client.ts";

/** Milliseconds. */
export interface Pace {
  /** For one whole look-up. */
  readonly deadline: number;
  /** Between looks at the snapshot, which cost nothing. */
  readonly glance: number;
  readonly refresh: number;
  /** After a failure, other than refused credentials. */
  readonly retry: number;
}

/** A subnet's range cannot change, so a refresh only learns of new pools or of its deletion. */
const PACE: Pace = { deadline: 10_000, glance: 250, refresh: 600_000, retry: 15_000 };

/** Asks Neutron once for the subnets that kuryr.conf names. A failure leaves them unknown, with the reason. */
export async function resolveKuryr(snapshot: Snapshot, { deadline }: Pace = PACE): Promise<void> {
  const config = configToResolve(snapshot);
  if (config) store(snapshot, (await lookUp(config, AbortSignal.timeout(deadline))).subnets);
}

/** A saved snapshot holds Neutron's answers, and no credentials with which to ask again. */
function configToResolve(objects: Objects): ConfigMap | undefined {
  const config = kuryrConfigIn(objects);
  const isAnswered = objects.list(neutronSubnets).some(({ trouble }) => !trouble);
  return config && isAnswered && new KuryrConf(config).passwords().length === 0 ? undefined : config;
}

/** Keeps the subnets resolved until the signal fires. Admission only ever reads what this has stored. */
export async function followKuryr(
  snapshot: Snapshot,
  isEnabled: () => boolean,
  signal: AbortSignal,
  pace: Pace = PACE,
): Promise<void> {
  let asked: ConfigMap | undefined;
  let due = 0;
  while (!signal.aborted) {
    const config = isEnabled() ? snapshot.derive(configToResolve) : undefined;
    if (!config && asked) store(snapshot, []);
    if (config && (config !== asked || performance.now() >= due)) {
      const { subnets, worthRetrying } = await within(pace.deadline, signal, (limited) => lookUp(config, limited));
      store(snapshot, subnets);
      due = performance.now() + (worthRetrying ? pace.retry : pace.refresh);
    }
    asked = config;
    await sleep(pace.glance, undefined, { signal }).catch(() => {});
  }
}

/** `AbortSignal.any` lets a timeout be collected before it fires on Node.js 20. */
async function within<T>(deadline: number, signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const limit = new AbortController();
  const abort = (): void => limit.abort();
  const timer = setTimeout(abort, deadline);
  signal.addEventListener("abort", abort);
  try {
    return await work(limit.signal);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}

async function lookUp(
  config: ConfigMap,
  signal: AbortSignal,
): Promise<{ subnets: NeutronSubnet[]; worthRetrying: boolean }> {
  const conf = new KuryrConf(config);
  const ids = [conf.subnet("service"), conf.subnet("pod")].filter((id) => id !== undefined);
  if (ids.length === 0) return { subnets: [], worthRetrying: false };
  const session = logIn(conf, signal);
  let worthRetrying = false;
  const resolve = async (id: string): Promise<NeutronSubnet> => {
    try {
      return await fetchSubnet(await session, id, signal);
    } catch (error) {
      const trouble =
        error instanceof Trouble ? error : new Trouble("OpenStack's answer was not of the documented form");
      worthRetrying ||= !trouble.refused;
      return neutronSubnets.read({ metadata: { name: id }, trouble: trouble.message });
    }
  };
  return { subnets: await Promise.all(ids.map(resolve)), worthRetrying };
}

function store(snapshot: Snapshot, subnets: readonly NeutronSubnet[]): void {
  for (const subnet of subnets) snapshot.put(neutronSubnets, subnet);
  snapshot.retain(neutronSubnets, new Set(subnets.map(({ metadata }) => metadata.name)));
}
