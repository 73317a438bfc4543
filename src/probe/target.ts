import type { Backend } from "../calls/caller.ts";
import { egressOf, hostOf, limitExcluding, proxyFor } from "../calls/egress.ts";
import { type Endpoint, fingerprintOf, readyEndpointsOf } from "../calls/endpoints.ts";
import { callersOfService, registeredCallers } from "../calls/registered-callers.ts";
import type { CallRoute } from "../evidence/observation.ts";
import type { Settings } from "../health/world.ts";
import { internalIPsOf } from "../kube/nodes.ts";
import type { ClusterView } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { clusterIPsOf, hasSelector, isHeadless, type Service, services } from "../kube/services.ts";
import { nodes } from "../network/shared-resources.ts";
import { digest } from "../util/digest.ts";
import { formatAddress } from "../util/net/address.ts";
import { isLinkLocal } from "../util/net/link-local.ts";

/** A backend to probe, as the cluster's objects describe it now. */
export interface Target extends CallRoute {
  readonly uid?: string | undefined;
  readonly fingerprint: string;
  /** The distinct `caBundle`s of its callers. */
  readonly caBundles: readonly string[];
  /** A digest of everything that could change the probe's result. */
  readonly basis: string;
}

const MAX_CA_BUNDLES = 4;

/** Undefined if the objects already show the fault: no such Service or port, or a selector with no ready endpoint. */
export function targetOf(cluster: ClusterView, backend: Backend, settings: Settings): Target | undefined {
  const found = describe(cluster, backend, settings);
  if (!found) return undefined;
  const { uid, fingerprint, unrouted, caBundles, proxy } = found;
  return { ...found, basis: digest([uid, fingerprint, unrouted, proxy?.url, ...caBundles].join()) };
}

function describe(cluster: ClusterView, backend: Backend, settings: Settings): Omit<Target, "basis"> | undefined {
  const callers = backend.service ? callersOfService(cluster, serviceKey(backend.service)) : registeredCallers(cluster);
  const bundles = callers.flatMap(({ backend: { key }, caBundle }) => (key === backend.key ? (caBundle ?? []) : []));
  const common = {
    backend,
    caBundles: [...new Set(bundles)].slice(0, MAX_CA_BUNDLES),
  };
  const { host, port } = hostOf(backend);
  const egress = egressOf(cluster);
  if (!backend.service) {
    const direct = { fingerprint: "", endpoints: nodeAt(cluster, host, port), byClusterIP: false, unrouted: false };
    return isLinkLocal(host) ? undefined : { ...common, ...direct, proxy: proxyFor(egress, backend) };
  }
  const service = cluster.get(services, serviceKey(backend.service));
  const endpoints = service ? readyEndpointsOf(cluster, service, port) : [];
  if (!service || !isWorthProbing(service, port, endpoints)) return undefined;
  const { toEndpoints } = egress;
  const [address] = toEndpoints ? [] : clusterIPsOf(service);
  const clusterIP = address && { address: formatAddress(address), port };
  const limit = address && limitExcluding(cluster, address, settings.routedServiceCIDRs);
  const destination = toEndpoints ? endpoints[0] : clusterIP;
  // A backend that only APIServices call is matched against NO_PROXY by its address.
  const aggregated = callers.length > 0 && callers.every(({ owner }) => owner.kind === "APIService");
  return {
    ...common,
    proxy: proxyFor(egress, backend, { address: destination?.address, aggregated }),
    uid: service.metadata.uid,
    fingerprint: fingerprintOf(service, endpoints),
    endpoints,
    destination,
    byClusterIP: address !== undefined,
    unrouted: limit !== undefined,
  };
}

function isWorthProbing(service: Service, port: number, endpoints: readonly Endpoint[]): boolean {
  const { type, externalName = "", clusterIP, ports } = service.spec;
  if ([externalName, clusterIP, ...endpoints.map(({ address }) => address)].some(isLinkLocal)) return false;
  if (type === "ExternalName") return true;
  return (
    ports.some((each) => each.port === port) && (endpoints.length > 0 || isHeadless(service) || !hasSelector(service))
  );
}

function nodesByAddress(cluster: ClusterView): Map<string, string> {
  return new Map(
    cluster.list(nodes).flatMap((node) => internalIPsOf(node).map((address) => [address, node.metadata.name])),
  );
}

/** A URL that names a node is a host-network endpoint of it. */
function nodeAt(cluster: ClusterView, address: string, port: number): Endpoint[] {
  const node = cluster.derive(nodesByAddress).get(address);
  return node ? [{ address, port, node }] : [];
}
