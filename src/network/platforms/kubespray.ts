import { fields, isMapping, text, valueAt } from "../../util/decode.ts";
import { addressesIn, rangesIn, type Written } from "./installer-config.ts";
import { definePlatform } from "./platform.ts";

const SERVICES = "kube_service_addresses";
const PODS = "kube_pods_subnet";

const readVariables = fields({ [SERVICES]: text, [PODS]: text });

/** A host's `ansible_host` is the address of its node only if it has no `ip`. */
function hostsIn(groups: unknown, path: readonly string[] = []): Written[] {
  return Object.entries(isMapping(groups) ? groups : {}).flatMap(([group, members]) => {
    if (!isMapping(members)) return [];
    const hosts = Object.entries(isMapping(members.hosts) ? members.hosts : {}).flatMap(([name, host]) => {
      const address = isMapping(host) && name !== "bastion" && (host.ip ?? host.ansible_host);
      return typeof address === "string" ? addressesIn([...path, group, "hosts", name], address) : [];
    });
    return [...hosts, ...hostsIn(members.children, [...path, group, "children"])];
  });
}

/** The variables that a YAML inventory gives all hosts, or the cluster's. */
const INVENTORY_VARIABLES = [
  ["all", "children", "k8s_cluster", "vars"],
  ["k8s_cluster", "vars"],
  ["all", "vars"],
];

/** Only its inventory is read: the cluster that it creates is one of kubeadm. */
export const kubespray = definePlatform({
  reads: {},
  readConfig(raw) {
    if (raw.kind) return undefined;
    const places = [[], ...INVENTORY_VARIABLES].map((path) => ({ path, variables: valueAt(raw, path) }));
    const placeOf = (name: string) => places.find(({ variables }) => isMapping(variables) && variables[name]);
    if (!placeOf(SERVICES) && !placeOf(PODS)) return undefined;
    const rangesOf = (name: typeof SERVICES | typeof PODS, byDefault: string): Written => {
      const { path = [], variables } = placeOf(name) ?? {};
      return rangesIn([...path, name].join("."), [readVariables(variables)[name]], byDefault);
    };
    return {
      file: "kubespray inventory",
      name: "kubespray",
      services: rangesOf(SERVICES, "10.233.0.0/18"),
      pods: rangesOf(PODS, "10.233.64.0/18"),
      machines: hostsIn(raw),
    };
  },
});
