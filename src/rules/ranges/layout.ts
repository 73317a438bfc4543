import type { ConfigMap } from "../../kube/config-maps.ts";
import type { ClusterConfiguration } from "../../kube/kubeadm/cluster-configuration.ts";
import { initConfigurations, soleDocument } from "../../kube/kubeadm/node-configuration.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { networkOf } from "../../network/active-cni.ts";
import {
  allocatorOf,
  DEFAULT_SERVICE_CIDR,
  kubeadmConfigIn,
  podRangeOf,
  runningRange,
} from "../../network/allocator.ts";
import type { Network, Sourced } from "../../network/cni/cni.ts";
import { hostSubnetsOf } from "../../network/host-routes.ts";
import { type NodeSpans, nodeSpansOf } from "../../network/node-addresses.ts";
import { perPolicy } from "../../network/per-policy.ts";
import {
  configurationOf,
  kubeadmPodRange,
  kubeadmServiceRange,
  type RangeSetting,
} from "../../network/range-settings.ts";
import { limitOn, type Routed } from "../../network/routing.ts";
import { FAMILIES, parseAddress } from "../../util/net/address.ts";
import { spanOf } from "../../util/net/cidr.ts";
import { RangeSet } from "../../util/net/range-set.ts";
import type { Context } from "../rule.ts";

/** Every range of a cluster, as one value. A write or a fix is judged on the layout that it would lead to. */
export interface Layout {
  /** The default Service range, then any added ServiceCIDRs. */
  readonly services: readonly RangeSetting[];
  /** The default Service range that is in effect, where the cluster runs. */
  readonly running?: RangeSetting | undefined;
  /** The range from which nodes get their pod blocks. */
  readonly pods: RangeSetting | undefined;
  readonly kubeadm?: ClusterConfiguration | undefined;
  readonly network?: Network | undefined;
  /** One for each family that has a known limit. */
  readonly routed: readonly Routed[];
  /** With `label` set, they are those of machines that are not nodes yet. */
  readonly nodeAddresses: NodeSpans & { readonly source: string; readonly label?: string };
  readonly podBlocks: NodeSpans;
  readonly hostSubnets: readonly Sourced[];
}

function readable(config: ConfigMap | undefined): ClusterConfiguration | undefined {
  const read = config && configurationOf(config);
  return read && "fault" in read ? undefined : read;
}

/** Before `kubeadm init` there is no Node, but the file may give the first one's address. kubeadm replaces 0.0.0.0. */
function advertisedAddress(cluster: ClusterView): Layout["nodeAddresses"] | undefined {
  const written = soleDocument(cluster, initConfigurations)?.localAPIEndpoint.advertiseAddress ?? "";
  const address = parseAddress(written);
  if (!address?.value) return undefined;
  const span = spanOf(address);
  const each = [{ node: "localAPIEndpoint.advertiseAddress", written, span }];
  return { each, ranges: new RangeSet([span]), source: "InitConfiguration", label: "the apiserver's address" };
}

const layouts = perPolicy((cluster: ClusterView, declared): Layout => {
  const [allocator, network, config] = [allocatorOf(cluster), networkOf(cluster), kubeadmConfigIn(cluster)];
  const { addresses, podBlocks } = nodeSpansOf(cluster);
  const advertised = addresses.ranges.isEmpty ? advertisedAddress(cluster) : undefined;
  return {
    services: allocator.known ? allocator.value.settings : [],
    running: runningRange(cluster),
    pods: podRangeOf(cluster),
    kubeadm: readable(config),
    network: network.known ? network.value : undefined,
    routed: FAMILIES.flatMap((family) => limitOn(cluster, family, declared) ?? []),
    nodeAddresses: advertised ?? { ...addresses, source: "their InternalIP" },
    podBlocks,
    hostSubnets: hostSubnetsOf(cluster),
  };
});

export function layoutOf(cluster: ClusterView, settings?: Context["settings"]): Layout {
  return layouts(cluster, settings?.routedServiceCIDRs);
}

/** Whether it is a ServiceCIDR beside the default one. */
export function isAdded({ object }: RangeSetting): boolean {
  return object.kind === "ServiceCIDR" && object.name !== DEFAULT_SERVICE_CIDR;
}

/** The layout in which `setting` is the default Service range, or the added ServiceCIDR of its name. */
export function withServiceRange(layout: Layout, setting: RangeSetting | undefined): Layout {
  if (!setting || !isAdded(setting)) {
    return { ...layout, services: [...(setting ? [setting] : []), ...layout.services.filter(isAdded)] };
  }
  const others = layout.services.filter((each) => !isAdded(each) || each.object.name !== setting.object.name);
  return { ...layout, services: [...others, setting] };
}

/** The layout once this kubeadm-config has taken effect. */
export function withKubeadm(layout: Layout, config: ConfigMap): Layout {
  const changed = withServiceRange(layout, kubeadmServiceRange(config));
  return { ...changed, pods: kubeadmPodRange(config), kubeadm: readable(config) };
}

export function allocatedIn({ services }: Layout): RangeSet {
  return new RangeSet(services.flatMap(({ blocks }) => blocks));
}
