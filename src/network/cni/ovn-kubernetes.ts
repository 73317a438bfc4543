import { type ConfigMap, configMapResource, withRedacted } from "../../kube/config-maps.ts";
import { clusterScoped, keyOf, timeOf, timestampOf } from "../../kube/metadata.ts";
import { hasEnded, type Pod, pods } from "../../kube/pods.ts";
import { type ClusterView, defineResource, type ItemOf, type Resource } from "../../kube/resource.ts";
import { anything, fields, list, number, text, textOrEmpty, texts } from "../../util/decode.ts";
import type { Family } from "../../util/net/address.ts";
import { formatCidr, isOnePerFamily, parseCidrs } from "../../util/net/cidr.ts";
import { RangeSet } from "../../util/net/range-set.ts";
import { listed } from "../../util/text/phrases.ts";
import type { Declared, Found, NodeView, Workload } from "../reads.ts";
import { type BoundRouting, defineCni, type Encapsulation, type Network, type Reserved, type Sourced } from "./cni.ts";
import { iniEntries, iniText } from "./ini.ts";
import { addressInBlock, missing, namesOf, podsAt, rangesAt, type Unread } from "./settings.ts";

export const OVN = "OVN-Kubernetes";
export const RESTART = "restart the ovnkube pods";

const OPENSHIFT_NAMESPACE = "openshift-ovn-kubernetes";
const FILE = "ovnkube.conf";
/** The image tags of version 1.0, which leaves the transit subnet out of its check for overlaps. */
const VERSION_1_0 = /^(release-|v)?1\.0(?!\d)/;
const READ_OPTIONS = [
  "kubernetes.service-cidrs",
  "kubernetes.service-cidr",
  "default.cluster-subnets",
  "default.encap-port",
];

/** Upstream has a ConfigMap of this name too, in its own namespace, with no ranges in it. */
const ovnkubeConfigs = configMapResource("ovnkube-config", [FILE], {
  namespace: OPENSHIFT_NAMESPACE,
  keepsHistory: true,
  toStored: (config) =>
    withRedacted(config, FILE, (conf) =>
      iniText([...iniEntries(conf)].filter(([name]) => READ_OPTIONS.includes(name))),
    ),
});

export const openShiftNetworks = defineResource({
  apiVersion: "config.openshift.io/v1",
  kind: "Network",
  plural: "networks",
  name: "cluster",
  read: fields({
    metadata: fields(clusterScoped),
    status: fields({ networkType: text, serviceNetwork: texts, clusterNetwork: list(fields({ cidr: textOrEmpty })) }),
  }),
});

const readWrites = fields({
  editedAt: number,
  metadata: fields({
    creationTimestamp: text,
    managedFields: list(fields({ time: text, fieldsV1: fields({ "f:data": fields({ "f:svc_cidr": anything }) }) })),
  }),
});

/** When the manager of `svc_cidr` last wrote the ConfigMap, if that was after its creation. */
function lastEditOf(config: unknown): number | undefined {
  const { editedAt, metadata } = readWrites(config);
  const times = metadata.managedFields.map(({ time, fieldsV1 }) =>
    fieldsV1["f:data"]["f:svc_cidr"] ? (timeOf(time) ?? 0) : 0,
  );
  const last = Math.max(0, ...times);
  return editedAt ?? (last > (timeOf(metadata.creationTimestamp) ?? last) ? last : undefined);
}

const ovnConfigKeys = configMapResource("ovn-config", ["svc_cidr", "net_cidr", "host_network_namespace"], {
  keepsHistory: true,
});

const ovnConfigs: Resource<ConfigMap & { readonly editedAt?: number }> = {
  ...ovnConfigKeys,
  read(value) {
    const editedAt = lastEditOf(value);
    return { ...ovnConfigKeys.read(value), ...(editedAt && { editedAt }) };
  },
};

/** The internal subnets: ovnkube's built-in default for each, and the variables that override it. */
const SUBNETS = [
  { use: "join", family: "IPv4", byDefault: "100.64.0.0/16", variables: ["OVN_V4_JOIN_SUBNET"] },
  { use: "join", family: "IPv6", byDefault: "fd98::/64", variables: ["OVN_V6_JOIN_SUBNET"] },
  {
    use: "transit",
    family: "IPv4",
    byDefault: "100.88.0.0/16",
    variables: ["OVN_V4_TRANSIT_SUBNET", "OVN_V4_TRANSIT_SWITCH_SUBNET"],
  },
  {
    use: "transit",
    family: "IPv6",
    byDefault: "fd97::/64",
    variables: ["OVN_V6_TRANSIT_SUBNET", "OVN_V6_TRANSIT_SWITCH_SUBNET"],
  },
  { use: "masquerade", family: "IPv4", byDefault: "169.254.169.0/29", variables: ["OVN_V4_MASQUERADE_SUBNET"] },
  { use: "masquerade", family: "IPv6", byDefault: "fd69::/125", variables: ["OVN_V6_MASQUERADE_SUBNET"] },
] as const;
type Subnet = (typeof SUBNETS)[number];

/** Later versions add an `s`, and give an address for each network. */
const GATEWAY_ADDRESS = "k8s.ovn.org/node-gateway-router-lrp-ifaddr";

const reads = {
  resources: [ovnConfigs, ovnkubeConfigs, openShiftNetworks],
  namespaces: ["ovn-kubernetes"],
  daemonSets: ["ovnkube-node"],
  deployments: ["ovnkube-control-plane"],
  variables: ["OVN_ENCAP_PORT", ...SUBNETS.flatMap(({ variables }) => variables)],
  nodeAnnotations: [
    "k8s.ovn.org/node-primary-ifaddr",
    "k8s.ovn.org/node-masquerade-subnet",
    "k8s.ovn.org/node-subnets",
    GATEWAY_ADDRESS,
    `${GATEWAY_ADDRESS}s`,
  ],
} as const;
type OvnNode = NodeView<typeof reads>;
type OvnWorkload = Workload<typeof reads>;

/** ovnkube splits its Service ranges at commas and trims nothing, though its start script drops space around the whole. */
function serviceRangesAt(source: string, written: string): Sourced | Unread {
  const entries = written.trim().split(",");
  const read = rangesAt(source, entries);
  if ("reason" in read || isOnePerFamily(parseCidrs(entries, "go") ?? [])) return read;
  return { reason: `${source} has two ranges of one family, which ovnkube refuses` };
}

/** Entries of `address/prefix[/node prefix]`, which ovnkube does trim. */
function podRangesAt(source: string, written: string): Sourced | Unread {
  return rangesAt(
    source,
    written.split(",").map((entry) => entry.trim().replace(/(\/\d+)\/\d+$/, "$1")),
  );
}

/** `instruction` gets the setting's whole new value, which keeps the range of any family that needs no change. */
export function hostRouting(read: Sourced, instruction: (value: RangeSet) => string): BoundRouting {
  return {
    ...read,
    binding: "full",
    effect: "Pods can reach it; the apiserver and other host-network clients cannot.",
    widen: (wanted) => {
      const others = read.ranges.spans.filter(({ family }) => !wanted.families.includes(family));
      return instruction(wanted.union(new RangeSet(others)));
    },
  };
}

function geneve(port: string | undefined, source: string): Encapsulation {
  return { name: "Geneve", carrier: `UDP ${/^\d+$/.test(port ?? "") ? port : 6081}`, source };
}

/** The two ranges, wherever they were found. */
interface OvnRanges {
  readonly services: Sourced | Unread;
  readonly pods: Sourced | Unread;
  readonly port?: string | undefined;
}

/** Parsed as ovnkube does: a comment may follow a value, and double quotes are removed. */
function rangesInConf(config: ConfigMap): OvnRanges {
  const entries = iniEntries(config.data[FILE] ?? "");
  const value = (name: string): string =>
    (entries.get(name) ?? "")
      .replace(/[;#].*/, "")
      .trim()
      .replaceAll('"', "");
  const key = value("kubernetes.service-cidr") ? "service-cidr" : "service-cidrs";
  return {
    services: serviceRangesAt(`${keyOf(config)}, ${key}`, value(`kubernetes.${key}`)),
    pods: podRangesAt(`${keyOf(config)}, cluster-subnets`, value("default.cluster-subnets")),
    port: value("default.encap-port"),
  };
}

function rangesInStatus({ status }: ItemOf<typeof openShiftNetworks>): OvnRanges {
  const source = "networks.config.openshift.io/cluster, status";
  return {
    services: serviceRangesAt(`${source}.serviceNetwork`, status.serviceNetwork.join(",")),
    pods: podRangesAt(`${source}.clusterNetwork`, status.clusterNetwork.map(({ cidr }) => cidr).join(",")),
  };
}

/** Nothing unless OpenShift runs OVN-Kubernetes. The ConfigMap is what ovnkube reads, so it comes first. */
function openShiftRanges(cluster: ClusterView): OvnRanges | undefined {
  const network = cluster.get(openShiftNetworks, "cluster");
  const type = network?.status.networkType;
  if (type && type !== "OVNKubernetes") return undefined;
  const config = cluster.get(ovnkubeConfigs, `${OPENSHIFT_NAMESPACE}/ovnkube-config`);
  if (config) return rangesInConf(config);
  return network && type ? rangesInStatus(network) : undefined;
}

/** The internal subnets. Where no workload was found that could override a default, it is only assumed. */
function internalSubnets(
  nodes: readonly OvnNode[],
  workloads: readonly OvnWorkload[],
  families: readonly Family[],
): Reserved[] {
  const isVersion1_0 = workloads.some(({ imageTags }) => imageTags.some((tag) => VERSION_1_0.test(tag)));
  // Only the layout with interconnect, which has this Deployment, has a transit switch.
  const hasTransit = !isVersion1_0 || workloads.some(({ metadata }) => metadata.name === "ovnkube-control-plane");
  const inUse = SUBNETS.filter(({ family, use }) => families.includes(family) && (hasTransit || use !== "transit"));
  return inUse.flatMap((subnet) => {
    const configured = subnetFromNodes(nodes, subnet) ?? subnetFromVariables(workloads, subnet);
    const read = configured ?? rangesAt(`the default of ${subnet.variables[0]}`, [subnet.byDefault]);
    const assumed = !configured && workloads.length === 0;
    const unchecked = isVersion1_0 && subnet.use === "transit";
    const move = (wanted: RangeSet): string => `set ${subnet.variables[0]} to ${wanted} on every ovnkube workload`;
    const terms = { label: `the ${subnet.use} subnet`, assumed, unchecked, ...(workloads.length > 0 && { move }) };
    return "reason" in read ? [] : { ...read, ...terms };
  });
}

function subnetFromVariables(workloads: readonly OvnWorkload[], { variables }: Subnet): Sourced | Unread | undefined {
  for (const workload of workloads) {
    for (const name of variables) {
      const variable = workload.variable(name);
      if (variable) return rangesAt(`${keyOf(workload)}, ${name}`, [variable.value ?? ""]);
    }
  }
  return undefined;
}

function subnetFromNodes(nodes: readonly OvnNode[], { use, family }: Subnet): Sourced | Unread | undefined {
  if (use !== "masquerade") return undefined;
  const annotation = "k8s.ovn.org/node-masquerade-subnet";
  for (const node of nodes) {
    const written = annotatedAddress(node, annotation, family);
    if (written) return rangesAt(`node ${node.metadata.name}, ${annotation}`, [written]);
  }
  return undefined;
}

/** One address from an annotation of the form `{"ipv4": "...", "ipv6": "..."}`. */
function annotatedAddress(
  node: OvnNode,
  annotation: Declared<typeof reads, "nodeAnnotations">,
  family: Family,
): string | undefined {
  return new RegExp(`"${family}"\\s*:\\s*"([\\da-f.:/]+)"`, "i").exec(node.metadata.annotations[annotation] ?? "")?.[1];
}

/** `ovn-k8s-mp0` has the second address after the start of the node's block in the default network. */
function managementPortAddress({ metadata }: OvnNode): string | undefined {
  const subnets = metadata.annotations["k8s.ovn.org/node-subnets"] ?? "";
  return addressInBlock(/"default"\s*:\s*\[?\s*"([^"]+)"/.exec(subnets)?.[1], 2n);
}

/** The addresses of the node's gateway router in the default network's join subnet. */
function joinAddressesOf({ metadata: { annotations } }: OvnNode): string[] {
  const [, ofDefault] = /"default"\s*:\s*\{([^}]*)/.exec(annotations[`${GATEWAY_ADDRESS}s`] ?? "") ?? [];
  return (ofDefault ?? annotations[GATEWAY_ADDRESS] ?? "").match(/[\da-f.:]+(?=\/\d)/gi) ?? [];
}

function agentsOlderThan(time: number, cluster: ClusterView, namespace: string): Pod[] {
  return cluster
    .find(pods, `namespace:${namespace}`)
    .filter((pod) => pod.metadata.name.startsWith("ovnkube-node") && !hasEnded(pod))
    .filter(({ metadata }) => (timeOf(metadata.creationTimestamp) ?? 0) < time);
}

/** ovnkube reads its ranges once, as it starts. These are the replaced versions that a running pod may have read. */
function versionsInUse(cluster: ClusterView, resource: Resource<ConfigMap>, namespace: string): ConfigMap[] {
  return cluster
    .previousVersions(resource)
    .filter(({ object }) => object.metadata.namespace === namespace)
    .filter(({ until }) => cluster.syncError(pods) || agentsOlderThan(until, cluster, namespace).length > 0)
    .map(({ object }) => object);
}

/** A command, or a guard that started later, did not see the edit. The ConfigMap still records when it was made. */
function staleAgentsOf(cluster: ClusterView, config: ConfigMap): BoundRouting["staleAgents"] {
  const editedAt = cluster.get(ovnConfigs, keyOf(config))?.editedAt;
  if (!editedAt || cluster.syncError(pods)) return undefined;
  const older = agentsOlderThan(editedAt, cluster, config.metadata.namespace);
  if (older.length === 0) return undefined;
  const names = listed(older.map(keyOf).sort());
  return {
    evidence: `ovnkube reads svc_cidr only as it starts, and ${keyOf(config)} was edited at ${timestampOf(editedAt)}, after the creation of ${names}`,
    fix: RESTART,
  };
}

/** An address in an old range or the new one may work, so neither is denied. */
function duringRollout(routing: BoundRouting, previous: readonly (Sourced | Unread)[]): BoundRouting {
  const old = previous.flatMap((read) => ("reason" in read || read.ranges.equals(routing.ranges) ? [] : read.ranges));
  if (old.length === 0) return routing;
  const ranges = old.reduce((all, each) => all.union(each), routing.ranges);
  const everywhere = old.reduce((all, each) => all.intersect(each), routing.ranges);
  const source = ranges.equals(routing.ranges)
    ? routing.source
    : `${routing.source}, and its earlier value while the ovnkube pods roll`;
  if (everywhere.equals(routing.ranges)) return { ...routing, ranges, source, stableRanges: everywhere };
  const outdatedHosts = {
    ranges: everywhere,
    source: `ovnkube-node pods older than the edit of ${routing.source}`,
    fix: RESTART,
  };
  return { ...routing, ranges, source, stableRanges: everywhere, outdatedHosts };
}

/** What differs between the upstream chart and OpenShift. */
interface Installation extends OvnRanges {
  readonly namespace: string;
  readonly hostNetworkNamespace: string;
  /** Earlier ranges that running pods may still use. */
  readonly previous: readonly OvnRanges[];
  readonly staleAgents?: BoundRouting["staleAgents"];
  /** The workloads whose variables set the internal subnets. */
  readonly workloads: readonly OvnWorkload[];
  readonly setting: { readonly services: string; readonly pods: string };
}

function rangesInKeys(config: ConfigMap): OvnRanges {
  return {
    services: serviceRangesAt(`${keyOf(config)}, svc_cidr`, config.data.svc_cidr ?? ""),
    pods: podRangesAt(`${keyOf(config)}, net_cidr`, config.data.net_cidr ?? ""),
  };
}

function upstream({ cluster, daemonSets, deployments, configMap }: Found<typeof reads>): Installation | undefined {
  const found = configMap(ovnConfigs);
  // Kube-OVN has had a ConfigMap of this name, with other keys.
  const config = found && Object.keys(found.data).length + daemonSets.length > 0 ? found : undefined;
  const namespace = (config ?? daemonSets[0])?.metadata.namespace;
  if (!namespace) return undefined;
  const absent = missing(cluster, ovnConfigs);
  const workloads = [...daemonSets, ...deployments].filter(({ metadata }) => metadata.namespace === namespace);
  return {
    ...(config ? rangesInKeys(config) : { services: absent, pods: absent }),
    port: workloads[0]?.variable("OVN_ENCAP_PORT")?.value,
    namespace,
    hostNetworkNamespace: config?.data.host_network_namespace || "ovn-host-network",
    previous: versionsInUse(cluster, ovnConfigs, namespace).map(rangesInKeys),
    staleAgents: config && staleAgentsOf(cluster, config),
    workloads,
    setting: { services: "svc_cidr", pods: "net_cidr" },
  };
}

function openShift(cluster: ClusterView): Installation | undefined {
  const ranges = openShiftRanges(cluster);
  if (!ranges) return undefined;
  const spec = "networks.config.openshift.io/cluster, spec";
  return {
    ...ranges,
    namespace: OPENSHIFT_NAMESPACE,
    hostNetworkNamespace: "openshift-host-network",
    previous: versionsInUse(cluster, ovnkubeConfigs, OPENSHIFT_NAMESPACE).map(rangesInConf),
    workloads: [],
    setting: { services: `${spec}.serviceNetwork`, pods: `${spec}.clusterNetwork` },
  };
}

function servicesOf({ services, setting, previous, staleAgents }: Installation): Network["services"] {
  if ("reason" in services) return { binding: "unknown", ...services };
  const routing = hostRouting(services, (value) => `set ${setting.services} to ${value} and ${RESTART}`);
  return duringRollout(
    // The versions that were seen say more than the time of an edit.
    staleAgents && previous.length === 0 ? { ...routing, staleAgents } : routing,
    previous.map((each) => each.services),
  );
}

/** Hosts get one route for each configured Service range, so the apiserver reaches no ClusterIP outside them. */
export const ovnKubernetes = defineCni({
  rank: 10,
  reads,
  // OpenShift's ConfigMap is written by its operator, where nobody would see a refusal.
  settings: [ovnConfigs],
  discover(found) {
    const { cluster, daemonSets, nodes } = found;
    const installation = openShift(cluster) ?? upstream(found);
    if (!installation) return undefined;
    const { services, pods, namespace, workloads, setting } = installation;
    const families = [services, pods].flatMap((read) => ("reason" in read ? [] : read.ranges.families));
    const reserved = internalSubnets(nodes, workloads, families);
    const joinSubnets = reserved
      .filter(({ label }) => label === "the join subnet")
      .flatMap(({ ranges }) => ranges.cidrs().map(formatCidr));
    return {
      name: OVN,
      services: servicesOf(installation),
      ...podsAt(pods, { change: (wanted) => `set ${setting.pods} to ${wanted} and ${RESTART}` }),
      ownIpam: true,
      reserved,
      refusesOverlap: true,
      enforcesNetworkPolicy: true,
      hostNetworkNamespace: installation.hostNetworkNamespace,
      overlay: true,
      podNetworkAddress: managementPortAddress,
      gatewayAddresses: (node) => (joinAddressesOf(node).length > 0 ? joinAddressesOf(node) : joinSubnets),
      encapsulation: geneve(installation.port, `${namespace}/ovnkube-node`),
      agents: daemonSets.length > 0 ? namesOf(daemonSets) : [{ namespace, name: "ovnkube-node" }],
      tunnelAddress: (node) =>
        annotatedAddress(node, "k8s.ovn.org/node-primary-ifaddr", "IPv4") ??
        annotatedAddress(node, "k8s.ovn.org/node-primary-ifaddr", "IPv6"),
    };
  },
});
