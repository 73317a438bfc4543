import { type Backend, serviceKey } from "../kube/callers.ts";
import type { Objects } from "../kube/feed.ts";
import { internalIPsOf, nodes } from "../kube/nodes.ts";
import { clusterIPsOf, hasSelector, isHeadless, type Service, services } from "../kube/services.ts";
import { formatAddress } from "../net/address.ts";
import type { Settings } from "../rules/rule.ts";
import { callersOfService, digest, registeredCallers } from "../snapshot/callers.ts";
import { diallingOf, hostOf, type ProxySetting, proxyFor } from "../snapshot/dialling.ts";
import { type Endpoint, fingerprintOf, readyEndpointsOf } from "../snapshot/endpoints.ts";
import { limitOn } from "../snapshot/routing.ts";
import { isLinkLocal } from "./link-local.ts";
import type { Spot } from "./places.ts";

/** A backend that is worth a dial, as the cluster's objects describe it now. */
export interface Target {
  readonly backend: Backend;
  readonly uid?: string | undefined;
  readonly fingerprint: string;
  readonly endpoints: readonly Endpoint[];
  /** Where the apiserver's own dial goes. Absent for a URL, and for a Service with no such address. */
  readonly front?: Spot | undefined;
  /** Whether that is a ClusterIP, and one outside the routed ranges. */
  readonly byClusterIP: boolean;
  readonly unrouted: boolean;
  readonly proxy?: ProxySetting | undefined;
  /** The distinct `caBundle`s of its callers. */
  readonly trusts: readonly string[];
  /** Changes with anything that could change the verdict. */
  readonly basis: string;
}

const MOST_TRUSTS = 4;

/** Nothing where the objects already say all: no such Service or port, or a selector with no ready endpoint. */
export function targetOf(objects: Objects, backend: Backend, settings: Settings): Target | undefined {
  const found = describe(objects, backend, settings);
  if (!found) return undefined;
  const { uid, fingerprint, unrouted, trusts, proxy } = found;
  return { ...found, basis: digest([uid, fingerprint, unrouted, proxy?.url, ...trusts].join()) };
}

function describe(objects: Objects, backend: Backend, settings: Settings): Omit<Target, "basis"> | undefined {
  const callers = backend.service ? callersOfService(objects, serviceKey(backend.service)) : registeredCallers(objects);
  const bundles = callers.flatMap(({ backend: { key }, caBundle }) => (key === backend.key ? (caBundle ?? []) : []));
  const common = {
    backend,
    trusts: [...new Set(bundles)].slice(0, MOST_TRUSTS),
    proxy: proxyFor(diallingOf(objects), backend),
  };
  const { host, port } = hostOf(backend);
  if (!backend.service) {
    const direct = { fingerprint: "", endpoints: nodeAt(objects, host, port), byClusterIP: false, unrouted: false };
    return isLinkLocal(host) ? undefined : { ...common, ...direct };
  }
  const service = objects.get(services, serviceKey(backend.service));
  const endpoints = service ? readyEndpointsOf(objects, service, port) : [];
  if (!service || !isWorthDialling(service, port, endpoints)) return undefined;
  const [address] = diallingOf(objects).toEndpoints ? [] : clusterIPsOf(service);
  const limit = address && limitOn(objects, address.family, settings.routedServiceCIDRs);
  return {
    ...common,
    uid: service.metadata.uid,
    fingerprint: fingerprintOf(service, endpoints),
    endpoints,
    front: address
      ? { address: formatAddress(address), port }
      : diallingOf(objects).toEndpoints
        ? endpoints[0]
        : undefined,
    byClusterIP: address !== undefined,
    unrouted: address !== undefined && limit?.binding === "full" && !limit.ranges.contains(address),
  };
}

function isWorthDialling(service: Service, port: number, endpoints: readonly Endpoint[]): boolean {
  const { type, externalName = "", clusterIP, ports } = service.spec;
  if ([externalName, clusterIP, ...endpoints.map(({ address }) => address)].some(isLinkLocal)) return false;
  if (type === "ExternalName") return true;
  return (
    ports.some((each) => each.port === port) && (endpoints.length > 0 || isHeadless(service) || !hasSelector(service))
  );
}

function nodesByAddress(objects: Objects): Map<string, string> {
  return new Map(
    objects.list(nodes).flatMap((node) => internalIPsOf(node).map((address) => [address, node.metadata.name])),
  );
}

/** A URL that names a node is a host-network endpoint of it. */
function nodeAt(objects: Objects, address: string, port: number): Endpoint[] {
  const node = objects.derive(nodesByAddress).get(address);
  return node ? [{ address, port, node }] : [];
}
