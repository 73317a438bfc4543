// k3s and RKE2 record each node's arguments, those of its config.yaml included, in an annotation on its Node.
import { flagValues, isOn, keepFlags } from "../../kube/flags.ts";
import { refTo } from "../../kube/metadata.ts";
import { internalIPsOf, type Node } from "../../kube/nodes.ts";
import type { RangeSetting } from "../range-settings.ts";
import { hasLabel, type Platform, platformRange, type ServerSetting } from "./platform.ts";

export const K3S_SERVICE_CIDR = "10.43.0.0/16";
export const K3S_CLUSTER_CIDR = "10.42.0.0/16";

/** The flags that all servers must share, with their defaults. The default DNS address follows the Service range. */
const SHARED_FLAGS: Readonly<Record<string, string | undefined>> = {
  "service-cidr": K3S_SERVICE_CIDR,
  "cluster-cidr": K3S_CLUSTER_CIDR,
  "cluster-dns": undefined,
  "cluster-domain": "cluster.local",
  "egress-selector-mode": "agent",
  "flannel-backend": "vxlan",
};
/** These take a list, which may be given by repeating the flag. */
const LIST_FLAGS = ["service-cidr", "cluster-cidr", "cluster-dns"];
const SWITCHES = ["disable-apiserver", "disable-kube-proxy", "disable-network-policy", "enable-aggregator-routing"];
/** The one flag that is read from among those passed on with `--kube-apiserver-arg`. */
const AGGREGATOR_ROUTING = /^(--kube-apiserver-arg=)?(--)?(?=enable-aggregator-routing\b)/;

function wordsOf(annotation: string): string[] {
  try {
    const words: unknown = JSON.parse(annotation);
    return Array.isArray(words) ? words.map(String) : [];
  } catch {
    return [];
  }
}

/** The annotation with only a server's role and the flags named above. The others hold passwords and keys. */
export function redactArguments(annotation: string): string {
  const words = wordsOf(annotation).map((word) => word.replace(AGGREGATOR_ROUTING, "--"));
  if (words.find((word) => word === "server" || word === "agent") !== "server") return "[]";
  // The annotation splits `--switch=false` into two words, so a switch too may be followed by its value.
  return JSON.stringify(["server", ...keepFlags(words, [...Object.keys(SHARED_FLAGS), ...SWITCHES])]);
}

interface Server {
  readonly node: Node;
  flag(name: string): string | undefined;
}

function serversAmong(nodes: readonly Node[], annotation: string): Server[] {
  const servers = nodes.flatMap((node): Server[] => {
    const args = wordsOf(node.metadata.annotations[annotation] ?? "[]");
    const flag = (name: string): string | undefined => {
      const values = [...new Set(flagValues([{ command: [], args }], name))];
      return (LIST_FLAGS.includes(name) ? values.join(",") : values.at(-1)) || undefined;
    };
    return args.includes("server") ? [{ node, flag }] : [];
  });
  return servers.filter(({ flag }) => !isOn(flag("disable-apiserver")));
}

function settingsOf({ node, flag }: Server, annotation: string): ServerSetting[] {
  // A server with IPv6 alone has other default ranges.
  const isIPv6 = internalIPsOf(node)[0]?.includes(":");
  return Object.entries(SHARED_FLAGS).flatMap(([name, byDefault]) => {
    const given = flag(name);
    const value = given ?? (isIPv6 && LIST_FLAGS.includes(name) ? undefined : byDefault);
    // A support bundle masks addresses with asterisks.
    if (!value || value.includes("*")) return [];
    const source = `Node ${node.metadata.name}, --${name} ${given ? `in ${annotation}` : "left at its default"}`;
    return { name: `--${name}`, value, source, object: refTo("Node", node) };
  });
}

/** What the servers' arguments say of a k3s or RKE2 cluster. */
export function fromArguments(name: string, annotation: string, nodes: readonly Node[]): Platform {
  const servers = serversAmong(nodes, annotation);
  const serverSettings = servers.flatMap((server) => settingsOf(server, annotation));
  const settingName = (flag: string): string => `${flag} on every ${name} server`;
  const rangesOf = (flag: string): RangeSetting[] =>
    serverSettings
      .filter((setting) => setting.name === flag)
      .flatMap(({ value, source, object }) => {
        const place = { source, object, name: settingName(flag), field: ["metadata", "annotations", annotation] };
        return platformRange(value.split(","), place) ?? [];
      });
  const [first] = servers;
  const mode = first?.flag("egress-selector-mode");
  // Servers that run no agent have no Node. The agents' label then shows that they dial their own pods.
  const isTunnelled =
    mode === "pod" || mode === "cluster" || hasLabel(nodes, `egress.${name.toLowerCase()}.io/cluster`);
  const toEndpoints = isOn(first?.flag("enable-aggregator-routing") ?? String(mode !== "disabled"));
  return {
    name,
    connectsTo: toEndpoints ? "endpoint" : "ClusterIP",
    // In the default mode, `agent`, only calls to kubelets use the tunnel.
    tunnel: isTunnelled ? `the tunnel to each node's ${name} agent` : undefined,
    enforcesNetworkPolicy: first && !isOn(first.flag("disable-network-policy")),
    startsKubeProxy: !isOn(first?.flag("disable-kube-proxy")),
    settingNames: { services: settingName("--service-cidr"), pods: settingName("--cluster-cidr") },
    serviceRanges: rangesOf("--service-cidr"),
    podRanges: rangesOf("--cluster-cidr"),
    serverSettings,
  };
}
