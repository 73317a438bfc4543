import { groupOf } from "../../kube/resource.ts";
import { fields, list, text, textOrEmpty } from "../../util/decode.ts";
import { addressesIn, rangesIn } from "./installer-config.ts";
import { definePlatform } from "./platform.ts";

const networking = {
  serviceClusterIPRange: text,
  podCIDR: text,
  nonMasqueradeCIDR: text,
  subnets: list(fields({ cidr: text })),
};
const readCluster = fields({
  metadata: fields({ name: textOrEmpty }),
  spec: fields({ ...networking, networking: fields(networking) }),
});

export const kops = definePlatform({
  reads: {},
  readConfig(raw) {
    const apiVersion = String(raw.apiVersion);
    if (raw.kind !== "Cluster" || !["kops.k8s.io", "kops"].includes(groupOf(apiVersion))) return undefined;
    const { metadata, spec } = readCluster(raw);
    // v1alpha3 moved these fields under `networking`.
    const [path, set] = /v1alpha[12]$/.test(apiVersion) ? ["spec", spec] : ["spec.networking", spec.networking];
    // kOps carves a missing range out of `nonMasqueradeCIDR`. Only the result for its default is assumed.
    const isDefault = (set.nonMasqueradeCIDR ?? "100.64.0.0/10") === "100.64.0.0/10";
    return {
      file: "kOps Cluster",
      name: metadata.name,
      services: rangesIn(
        `${path}.serviceClusterIPRange`,
        [set.serviceClusterIPRange],
        isDefault ? "100.64.0.0/13" : undefined,
      ),
      pods: rangesIn(`${path}.podCIDR`, [set.podCIDR]),
      machines: set.subnets.map(({ cidr }, index) => addressesIn([...path.split("."), "subnets", index, "cidr"], cidr)),
    };
  },
});
