import { type ConfigMap, configMapResource, withRedacted } from "../../kube/config-maps.ts";
import { clusterScoped, keyOf } from "../../kube/metadata.ts";
import { API_VERSION } from "../../kube/names.ts";
import { type ClusterView, defineResource, type ItemOf } from "../../kube/resource.ts";
import { fields, list, text, textOrEmpty } from "../../util/decode.ts";
import { parseAddress } from "../../util/net/address.ts";
import { RangeSet } from "../../util/net/range-set.ts";
import { defineCni, type Network, type Reserved, type Sourced } from "./cni.ts";
import { iniEntries, iniText } from "./ini.ts";
import { missing, namesOf, podsAt, rangesAt, type Unread } from "./settings.ts";

/** Subnets as Neutron's API returns them, named by UUID. */
export const neutronSubnets = defineResource({
  apiVersion: API_VERSION,
  kind: "NeutronSubnet",
  plural: "neutronsubnets",
  external: true,
  read: fields({
    metadata: fields(clusterScoped),
    /** Why the look-up failed. */
    trouble: text,
    cidr: textOrEmpty,
    gateway_ip: text,
    allocation_pools: list(fields({ start: textOrEmpty, end: textOrEmpty })),
  }),
});
export type NeutronSubnet = ItemOf<typeof neutronSubnets>;

const FILE = "kuryr.conf";
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const COMMENT = /\s+#.*/;

/** The file's options by `section.name`. It holds a password, so nothing of it but a UUID is ever shown. */
export class KuryrConf {
  readonly #entries: ReadonlyMap<string, string>;

  constructor(config: ConfigMap) {
    this.#entries = iniEntries(config.data[FILE] ?? "");
  }

  /** Published examples put comments after values. */
  option(name: string): string | undefined {
    return unquoted(this.#entries.get(name)?.replace(COMMENT, "") ?? "") || undefined;
  }

  /** The passwords to try: the whole line, as Kuryr reads it, and then the line without what looks like a comment. */
  passwords(): string[] {
    const line = this.#entries.get("neutron.password") ?? "";
    return [...new Set([line, line.replace(COMMENT, "")].map(unquoted))].filter(Boolean);
  }

  subnet(use: "service" | "pod"): string | undefined {
    // Any other driver gives each namespace a subnet of its own.
    if (use === "pod" && (this.option("kubernetes.pod_subnets_driver") ?? "default") !== "default") return undefined;
    const id = this.option(`neutron_defaults.${use}_subnet`) ?? "";
    return UUID.test(id) ? id : undefined;
  }
}

/** As oslo.config reads a value: matching quotes go, and `$$` or `\$` is one dollar sign. */
function unquoted(value: string): string {
  return value.replace(/^(["'])(.*)\1$/, "$2").replace(/[$\\]\$/g, "$");
}

function redact(config: ConfigMap): ConfigMap {
  const conf = new KuryrConf(config);
  const subnets = (["service", "pod"] as const).map(
    (use) => [`neutron_defaults.${use}_subnet`, conf.subnet(use) ?? ""] as const,
  );
  return withRedacted(config, FILE, () => iniText(subnets));
}

export const kuryrConfigs = configMapResource("kuryr-config", [FILE], { toStored: redact });

const reads = {
  resources: [kuryrConfigs, neutronSubnets],
  namespaces: ["kube-system", "openshift-kuryr", "kuryr"],
  daemonSets: ["kuryr-cni-ds", "kuryr-cni"],
} as const;

/** The guard sends requests wherever this file says, so one in a team's own namespace is never used. */
export function kuryrConfigIn(cluster: ClusterView): ConfigMap | undefined {
  return reads.namespaces.map((namespace) => cluster.get(kuryrConfigs, `${namespace}/kuryr-config`)).find(Boolean);
}

function resolved(cluster: ClusterView, id: string, setting: string): (Sourced & { subnet: NeutronSubnet }) | Unread {
  const subnet = cluster.get(neutronSubnets, id);
  const named = `${setting} names the Neutron subnet ${id}`;
  if (!subnet) return { reason: `${named}; set network.resolveKuryr in the policy to ask Neutron for its range` };
  if (subnet.trouble) return { reason: `${named}, but ${subnet.trouble}` };
  const read = rangesAt(`${setting}: Neutron subnet ${id}`, [subnet.cidr]);
  return "reason" in read ? read : { ...read, subnet };
}

function between(pairs: readonly { start: string; end: string }[]): RangeSet {
  return new RangeSet(
    pairs.flatMap(({ start, end }) => {
      const [first, last] = [parseAddress(start), parseAddress(end)];
      return first && last ? { family: first.family, first: first.value, last: last.value } : [];
    }),
  );
}

/** Neutron gives the load balancers' own ports addresses from its pool, which Kubernetes knows nothing of. */
function reservedIn(subnet: NeutronSubnet): Reserved[] {
  const source = `Neutron subnet ${subnet.metadata.name}`;
  const gateway = subnet.gateway_ip ?? "";
  return [
    { label: "Neutron's allocation pool", ranges: between(subnet.allocation_pools), source },
    { label: "the subnet's gateway", ranges: between([{ start: gateway, end: gateway }]), source, taken: true },
  ];
}

function settingsOf(
  cluster: ClusterView,
  config: ConfigMap,
): Pick<Network, "services" | "reserved" | "pods" | "podsUnknown"> {
  const conf = new KuryrConf(config);
  const [serviceId, podId] = [conf.subnet("service"), conf.subnet("pod")];
  const point = (option: string) => (wanted: RangeSet) =>
    `point ${option} at a Neutron subnet that holds ${wanted} and restart kuryr-controller`;
  const pods = podId
    ? podsAt(resolved(cluster, podId, `${keyOf(config)}, pod_subnet`), { change: point("pod_subnet"), partial: true })
    : {};
  const setting = `${keyOf(config)}, service_subnet`;
  const read = serviceId ? resolved(cluster, serviceId, setting) : { reason: `${setting} is not set to a UUID` };
  if ("reason" in read) return { ...pods, services: { binding: "unknown", ...read }, reserved: [] };
  const effect = "Kuryr can make no load balancer there, so nothing can reach it.";
  const { subnet, ...ranges } = read;
  return {
    ...pods,
    services: { ...ranges, binding: "full", effect, widen: point("service_subnet") },
    reserved: reservedIn(subnet),
  };
}

/** Each Service is an Octavia load balancer, whose address must lie in a subnet that kuryr.conf names by UUID. */
export const kuryr = defineCni({
  rank: 20,
  reads,
  settings: [kuryrConfigs],
  discover({ cluster, daemonSets }) {
    const config = kuryrConfigIn(cluster);
    if (!config && daemonSets.length === 0) return undefined;
    return {
      name: "Kuryr",
      ...(config
        ? settingsOf(cluster, config)
        : { services: { binding: "unknown", ...missing(cluster, kuryrConfigs) }, reserved: [] }),
      ownIpam: true,
      agents: namesOf(daemonSets),
    };
  },
});
