import { fields, list, optional, text } from "../../util/decode.ts";
import { addressesIn, type InstallerSettings, rangesIn } from "./installer-config.ts";
import { definePlatform, hasKubelet, hasLabel } from "./platform.ts";

const SERVICES = "spec.network.serviceCIDR";
const PODS = "spec.network.podCIDR";

const readClusterConfig = fields({
  metadata: fields({ name: text }),
  spec: fields({
    api: fields({ address: text, externalAddress: text }),
    network: fields({
      serviceCIDR: text,
      podCIDR: text,
    }),
  }),
});

const readK0sctl = fields({
  metadata: fields({ name: text }),
  spec: fields({
    hosts: list(fields({ privateAddress: text, ssh: fields({ address: text }), openSSH: fields({ address: text }) })),
    k0s: fields({ config: optional(readClusterConfig) }),
  }),
});

/** `within` is the path to the ClusterConfig, where another file embeds it. */
function fromClusterConfig({ metadata, spec }: ReturnType<typeof readClusterConfig>, within = ""): InstallerSettings {
  return {
    file: "k0s ClusterConfig",
    name: metadata.name ?? "k0s",
    services: rangesIn(within + SERVICES, [spec.network.serviceCIDR], "10.96.0.0/12"),
    pods: rangesIn(within + PODS, [spec.network.podCIDR], "10.244.0.0/16"),
    machines: (["address", "externalAddress"] as const).map((key) =>
      addressesIn(`${within}spec.api.${key}`.split("."), spec.api[key]),
    ),
  };
}

function fromK0sctl({ metadata, spec }: ReturnType<typeof readK0sctl>): InstallerSettings {
  const { services, pods, machines } = fromClusterConfig(spec.k0s.config ?? readClusterConfig({}), "spec.k0s.config.");
  const hosts = spec.hosts.map(({ privateAddress, ssh, openSSH }, index) =>
    addressesIn(["spec", "hosts", index], privateAddress ?? ssh.address ?? openSSH.address),
  );
  // With no config of its own, it may take its ranges from a ClusterConfig beside it.
  const own = (ranges: typeof pods): typeof pods => (spec.k0s.config ? ranges : { ...ranges, values: [] });
  const name = metadata.name ?? "k0s-cluster";
  return { file: "k0sctl Cluster", name, services: own(services), pods: own(pods), machines: [...hosts, ...machines] };
}

/** k0s calls the ClusterIP, through Konnectivity unless that is turned off. Its controllers need not be nodes. */
export const k0s = definePlatform({
  reads: {},
  discover: ({ nodes }) =>
    hasKubelet(nodes, "+k0s") || hasLabel(nodes, "node.k0sproject.io/role")
      ? {
          name: "k0s",
          connectsTo: "ClusterIP",
          settingNames: { services: `${SERVICES} in k0s.yaml`, pods: `${PODS} in k0s.yaml` },
        }
      : undefined,
  readConfig(raw) {
    if (raw.kind === "Cluster" && raw.apiVersion === "k0sctl.k0sproject.io/v1beta1") return fromK0sctl(readK0sctl(raw));
    if (raw.kind !== "ClusterConfig" || raw.apiVersion !== "k0s.k0sproject.io/v1beta1") return undefined;
    return fromClusterConfig(readClusterConfig(raw));
  },
});
