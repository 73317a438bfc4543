import { hostname, networkInterfaces } from "node:os";
import { egressOf, hostOf, proxyFor } from "../calls/egress.ts";
import type { Outcome } from "../evidence/outcome.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Origin } from "../network/encapsulation.ts";
import { hostPort } from "../util/net/address.ts";
import { isLinkLocal } from "../util/net/link-local.ts";
import { type Apiserver, apiserverAddresses } from "./apiservers.ts";
import { type Attempt, type Connector, type ProbeSource, unknownOutcome } from "./attempt.ts";
import type { Purpose } from "./canary/address-budget.ts";
import type { Canary } from "./canary/canary.ts";
import { connectDirectly } from "./direct.ts";
import type { ProbeSources } from "./probe-backend.ts";
import { ANOTHER_PATH, tunnelCheckOf } from "./tunnel-check.ts";

const PAST_LIMIT = "the apiserver has reached its limit of probed pod and node addresses";

function reasonToSkip(cluster: ClusterView, { backend, diagnostic }: Attempt): string | undefined {
  if (isLinkLocal(hostOf(backend).host)) return "link-local addresses are never probed";
  const egress = egressOf(cluster);
  return diagnostic && (egress.tunnelled || proxyFor(egress, backend)) ? ANOTHER_PATH : undefined;
}

/** One source for each apiserver. One that cannot be addressed is included, so that failures stay unproven without it. */
export function canarySources(
  cluster: ClusterView,
  canary: Canary,
  apiservers: readonly Apiserver[],
  purpose: Purpose = "named",
): ProbeSources {
  const each = apiservers.map(({ name, address, api }): ProbeSource => {
    /** Past the limit, a process that shares this apiserver's network can still take the same path to an address. */
    const pastLimit: Connector = async (attempt) => {
      const isLocal = address !== undefined && address === localApiserver(cluster)?.address;
      canary.addresses.noteShortage(name, purpose === "named" && !isLocal ? "named" : "speculative");
      return isLocal ? connectDirectly(attempt) : unknownOutcome(PAST_LIMIT);
    };
    // A call to a backend itself is always made: the backend's own calls leave the same series.
    const isAllowed = ({ backend, diagnostic }: Attempt): boolean => {
      const { host, port } = hostOf(backend);
      return !diagnostic || canary.addresses.take(name, hostPort(host, port), purpose);
    };
    const connect = async (attempt: Attempt): Promise<Outcome> => {
      const reason = reasonToSkip(cluster, attempt);
      if (!api || reason) return unknownOutcome(reason ?? `the apiserver on ${name} cannot be addressed from here`);
      const viaCanary: Connector = (each) => (isAllowed(each) ? canary.connect(api, each) : pastLimit(each));
      if (!attempt.diagnostic || egressOf(cluster).known) return viaCanary(attempt);
      return tunnelCheckOf(api).connectByAddress(cluster, attempt, viaCanary);
    };
    return { by: "canary", conclusive: true, name, address, connect };
  });
  return each as [ProbeSource, ...ProbeSource[]];
}

/** The apiserver whose network this process shares, if any. */
export function localApiserver(cluster: ClusterView): Origin | undefined {
  const own = Object.values(networkInterfaces()).flatMap((addresses = []) => addresses.map(({ address }) => address));
  return apiserverAddresses(cluster).find(({ address }) => own.includes(address));
}

export function connectFromHere(cluster: ClusterView, attempt: Attempt, connector: Connector): Promise<Outcome> {
  const proxied =
    !attempt.diagnostic && proxyFor(egressOf(cluster), attempt.backend, { address: attempt.destination?.address });
  return proxied ? Promise.resolve(unknownOutcome("the apiserver calls it through a proxy")) : connector(attempt);
}

/** This process. It is conclusive only on the host of a sole apiserver, whose pod shows no proxy or tunnel. */
export function directSource(cluster: ClusterView, connector: Connector = connectDirectly): ProbeSource {
  const local = localApiserver(cluster);
  const { visible, tunnelled, proxies } = egressOf(cluster);
  const alone = local !== undefined && apiserverAddresses(cluster).length === 1;
  const conclusive = alone && visible && !tunnelled && proxies.length === 0;
  const connect = (attempt: Attempt): Promise<Outcome> => connectFromHere(cluster, attempt, connector);
  return { by: "direct", conclusive, name: local?.name ?? hostname(), address: local?.address, connect };
}
