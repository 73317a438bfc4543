import { isWebhookCaller, type WebhookCaller } from "../../calls/matching.ts";
import { callersOfService, type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import type { Api } from "../../client/api.ts";
import { type CallerHealth, healthOf, isFailing } from "../../health/health.ts";
import type { Settings } from "../../health/world.ts";
import type { Cache } from "../../kube/cache/cache.ts";
import { serviceKey } from "../../kube/service-reference.ts";
import { InputError } from "../../util/input-error.ts";
import { listed } from "../../util/text/phrases.ts";
import { probeCallers } from "../doctor-probe.ts";
import { Progress } from "../progress.ts";

/** The cluster that `bypass` works on. */
export interface Session {
  readonly api: Api;
  readonly cluster: Cache;
  readonly settings: Settings;
  readonly kubectlFlags: readonly string[];
}

/** Calls them from the apiserver, as `why` does. */
export async function probedHealthOf(session: Session, callers: readonly RegisteredCaller[]): Promise<CallerHealth[]> {
  const { api, cluster, settings } = session;
  const progress = new Progress();
  const listeners = { onProgress: (text: string) => progress.show(text), onExit: () => progress.end() };
  await probeCallers(cluster, api, { callers, settings, ...listeners }).finally(() => progress.end());
  return callers.map((caller) => healthOf(caller, { cluster, settings, now: api.now() }));
}

/** The callers of these backends, and of the other ports of their Services. */
export function callersAround({ cluster }: Session, named: readonly RegisteredCaller[]): RegisteredCaller[] {
  const around = named.flatMap(({ backend: { key, service } }) =>
    service
      ? callersOfService(cluster, serviceKey(service))
      : registeredCallers(cluster).filter(({ backend }) => backend.key === key),
  );
  return [...new Set(around)];
}

/**
 * Every entry on the backend that was named. A name may stand for several backends, and a Service may have several
 * ports. Of those, only the ones that fail are bypassed.
 */
export async function entriesToBypass(session: Session, named: readonly WebhookCaller[]): Promise<WebhookCaller[]> {
  const entries = callersAround(session, named).filter(isWebhookCaller);
  const keysOf = (some: readonly RegisteredCaller[]): string[] => [...new Set(some.map(({ backend }) => backend.key))];
  if (keysOf(entries).length === 1) return entries;
  const failing = (await probedHealthOf(session, entries)).filter(isFailing).map(({ caller }) => caller);
  const keys = keysOf(keysOf(named).length === 1 ? [...named, ...failing] : failing);
  if (keys.length === 0)
    throw new InputError(
      `that names several backends, and none was seen to fail; name one: ${listed(keysOf(named), 8)}`,
    );
  return entries.filter(({ backend }) => keys.includes(backend.key));
}
