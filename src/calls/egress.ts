import { type ApiserverPod, apiserverPods, flagOf, minorVersionOf } from "../kube/apiserver-pods.ts";
import { isOn } from "../kube/flags.ts";
import { keyOf } from "../kube/metadata.ts";
import { internalIPsOf } from "../kube/nodes.ts";
import { pods } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { endpointSlices } from "../kube/services.ts";
import { type Workload, workloadNamed } from "../kube/workloads.ts";
import { platformOf } from "../network/platforms/index.ts";
import { AGENT, findTunnelAgents, type TunnelAgents } from "../network/platforms/konnectivity.ts";
import { limitOn, type Routed } from "../network/routing.ts";
import { nodes } from "../network/shared-resources.ts";
import { type Fact, known, unknown } from "../util/fact.ts";
import type { Address } from "../util/net/address.ts";
import { bypassesProxy } from "../util/net/no-proxy.ts";
import type { RangeSet } from "../util/net/range-set.ts";
import type { Backend } from "./caller.ts";

/** With the gate `WebhookRoundTripLoadBalancing`, on from 1.37, a webhook call's URL holds an address, not the Service's name. */
const FIRST_MINOR_CALLING_BY_ADDRESS = 37;

export interface ProxySetting {
  /** With no user name or password. */
  readonly url: string;
  readonly noProxy: string;
  /** The apiserver's pod. */
  readonly source: string;
  /** It checks a webhook's address against `noProxy`, and not its name. */
  readonly byAddress?: boolean;
}

/** Where a call to a Service comes from, as its backend and a network policy see it. */
export type CallSource =
  | {
      readonly kind: "hosts";
      /** The apiservers' own addresses. It is empty if none is known. */
      readonly addresses: readonly string[];
      /** The Nodes that apiservers run on. It is empty if the control plane is outside the cluster. */
      readonly nodes: readonly string[];
    }
  | ({ readonly kind: "agents" } & TunnelAgents);

/** How the apiservers connect to a backend, as their pods or the platform show it. A setting counts if any of them has it. */
export interface Egress {
  /** Whether any apiserver's pod can be seen. */
  readonly visible: boolean;
  /** Whether `toEndpoints` is known. If not, it has Kubernetes' default. */
  readonly known: boolean;
  /** `--enable-aggregator-routing`: it connects to an endpoint, not the ClusterIP. */
  readonly toEndpoints: boolean;
  /** An egress selector, such as Konnectivity, may carry its calls. */
  readonly tunnelled: boolean;
  /** Its pod has DNS settings of its own, with which it may resolve the names of Services. */
  readonly clusterDNS?: boolean;
  readonly proxies: readonly ProxySetting[];
}

export function egressOf(cluster: ClusterView): Egress {
  return cluster.derive(discover);
}

function discover(cluster: ClusterView): Egress {
  const all = cluster.list(apiserverPods);
  if (all.length > 0) {
    return {
      visible: true,
      known: true,
      toEndpoints: all.some((pod) => isOn(flagOf(pod, "enable-aggregator-routing"))),
      tunnelled: all.some((pod) => Boolean(flagOf(pod, "egress-selector-config-file"))),
      clusterDNS: all.some(
        ({ spec }) => spec.dnsPolicy === "ClusterFirstWithHostNet" || spec.dnsConfig || spec.hostAliases[0],
      ),
      proxies: all.flatMap(proxiesOf),
    };
  }
  const platform = platformOf(cluster);
  return {
    visible: false,
    known: platform?.connectsTo !== undefined,
    toEndpoints: platform?.connectsTo === "endpoint",
    tunnelled: Boolean(platform?.tunnel ?? findTunnelAgents(cluster)),
    proxies: [],
  };
}

export function callSourceOf(cluster: ClusterView): Fact<CallSource> {
  return cluster.derive(findCallSource);
}

function findCallSource(cluster: ClusterView): Fact<CallSource> {
  const { visible, tunnelled } = egressOf(cluster);
  const platform = platformOf(cluster);
  const agents = tunnelled ? findTunnelAgents(cluster) : undefined;
  if (agents) return known({ kind: "agents", ...agents });
  if (platform?.tunnel) return unknown(`the apiserver calls through ${platform.tunnel}`);
  // RKE2's apiserver always has an egress selector, which connects directly unless the platform names a tunnel.
  if (tunnelled && !platform?.serverSettings)
    return unknown("the apiserver calls through a tunnel whose agents were not found");
  const syncError = visible ? undefined : cluster.syncError(pods);
  if (syncError) return unknown(`tunnel agents cannot be looked for: ${syncError}`);
  const addresses = cluster
    .find(endpointSlices, "default/kubernetes")
    .flatMap(({ endpoints }) => endpoints.flatMap((endpoint) => endpoint.addresses));
  const hosts = cluster.list(nodes).filter((node) => internalIPsOf(node).some((each) => addresses.includes(each)));
  return known({ kind: "hosts", addresses, nodes: hosts.map(keyOf) });
}

/** The workload that should run Konnectivity's agents, unless the apiserver is seen to use no tunnel. */
export function agentWorkloadOf(cluster: ClusterView): Workload | undefined {
  const { visible, tunnelled } = egressOf(cluster);
  if (visible && !tunnelled) return undefined;
  return workloadNamed(cluster, AGENT.namespace, AGENT.name);
}

function proxiesOf(pod: ApiserverPod): ProxySetting[] {
  const variables = pod.spec.containers.flatMap(({ env }) => env);
  const read = (name: string): string | undefined => variables.findLast((variable) => variable.name === name)?.value;
  const url = read("HTTPS_PROXY") || read("https_proxy");
  const byAddress = (minorVersionOf(pod) ?? 0) >= FIRST_MINOR_CALLING_BY_ADDRESS;
  return url ? [{ url, noProxy: read("NO_PROXY") || read("no_proxy") || "", source: keyOf(pod), byAddress }] : [];
}

/** The host and port in the URL that the apiserver posts to. */
export function hostOf({ service, url }: Backend): { readonly host: string; readonly port: number } {
  if (service) return { host: `${service.name}.${service.namespace}.svc`, port: service.port };
  const { hostname, port } = new URL(url);
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || 443) };
}

/** The routed ranges, if they are known to keep the apiserver's host from this ClusterIP. */
export function limitExcluding(
  cluster: ClusterView,
  address: Address,
  declared: RangeSet | undefined,
): Routed | undefined {
  const limit = limitOn(cluster, address.family, declared);
  return limit?.binding === "full" && !limit.ranges.contains(address) ? limit : undefined;
}

/** Where a call to a Service goes, once the apiserver has resolved it. */
export interface Destination {
  /** The ClusterIP or an endpoint. Absent if the Service has none yet. */
  readonly address?: string | undefined;
  /** The call is to an APIService, which is always called by address. */
  readonly aggregated?: boolean;
}

/** The proxy that gets an apiserver's calls to this backend, if there is one. */
export function proxyFor(
  { proxies }: Egress,
  backend: Backend,
  { address, aggregated }: Destination = {},
): ProxySetting | undefined {
  const { host, port } = hostOf(backend);
  return proxies.find(({ noProxy, byAddress }) => {
    const called = backend.service && (aggregated || byAddress) ? address : host;
    return called !== undefined && !bypassesProxy(noProxy, called, port);
  });
}
