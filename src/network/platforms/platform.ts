import type { ObjectRef } from "../../kube/metadata.ts";
import { type RangeSetting, rangeSetting } from "../range-settings.ts";
import type { Found, Reads } from "../reads.ts";
import type { ConfigReader } from "./installer-config.ts";

/** The names of a platform's own settings for its two ranges. Each completes "set … to 10.43.0.0/16". */
export interface SettingNames {
  readonly services: string;
  readonly pods: string;
}

/** One of the settings that every server of a cluster must share, as one server has it. */
export interface ServerSetting {
  /** "--cluster-dns". */
  readonly name: string;
  readonly value: string;
  readonly source: string;
  readonly object: ObjectRef;
}

/** What installed or hosts the cluster, as the cluster's objects describe it. */
export interface Platform {
  readonly name: string;
  /** What its apiserver connects to when it calls a Service. Absent where that is not known. */
  readonly connectsTo?: "ClusterIP" | "endpoint";
  /** Set if it has a tunnel of its own that carries calls to Services. Konnectivity is found by its agents instead. */
  readonly tunnel?: string | undefined;
  /** Its control plane has routes to the nodes' network only, and so none into an overlay. */
  readonly outsideOverlay?: true;
  /** What filters the control plane's calls to pods, and the ports that it leaves open by default. */
  readonly firewall?: { readonly name: string; readonly openPorts: readonly number[] };
  /** It keeps webhooks away from objects in `kube-system`. */
  readonly exemptsKubeSystem?: true;
  /** Set if it has a NetworkPolicy controller of its own, which works with any CNI. */
  readonly enforcesNetworkPolicy?: boolean | undefined;
  /** It starts kube-proxy on each node itself, with no DaemonSet. */
  readonly startsKubeProxy?: boolean;
  readonly settingNames: SettingNames;
  /** The ranges that its objects give: one for each server, where each has its own. */
  readonly serviceRanges?: readonly RangeSetting[];
  readonly podRanges?: readonly RangeSetting[];
  readonly serverSettings?: readonly ServerSetting[];
}

export interface PlatformDefinition<R extends Reads = Reads> {
  readonly reads: R;
  /** Nothing when the cluster is not of this platform. */
  discover?(found: Found<R>): Platform | undefined;
  /** Reads the file from which the platform creates a cluster. */
  readonly readConfig?: ConfigReader;
}

/** Checks `discover` against what `reads` declares. */
export function definePlatform<const R extends Reads>(platform: PlatformDefinition<R>): PlatformDefinition<R> {
  return platform;
}

/** A range that is changed in the platform's own setting, which `name` names. */
export function platformRange(
  written: readonly string[],
  place: Pick<RangeSetting, "name" | "source" | "object" | "field">,
): RangeSetting | undefined {
  return rangeSetting(written, {
    ...place,
    change: (value) => `set ${place.name} to ${value}`,
  });
}

/** Whether any node's kubelet has the platform's mark in its version, as "v1.33.3-eks-3abbec1" has "-eks-". */
export function hasKubelet(nodes: Found<Reads>["nodes"], mark: string): boolean {
  return nodes.some(({ status }) => status.nodeInfo.kubeletVersion?.includes(mark));
}

export function hasLabel(nodes: Found<Reads>["nodes"], ...keys: string[]): boolean {
  return nodes.some(({ metadata }) => keys.some((key) => key in metadata.labels));
}
