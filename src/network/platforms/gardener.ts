import { definePlatform, hasLabel } from "./platform.ts";

/** A Gardener shoot. Its control plane runs in another cluster, and calls through the pods `vpn-shoot`. */
export const gardener = definePlatform({
  reads: {},
  discover: ({ nodes }) =>
    hasLabel(nodes, "worker.gardener.cloud/pool")
      ? {
          name: "Gardener",
          tunnel: "Gardener's VPN, whose vpn-shoot pods were not found",
          settingNames: {
            services: "spec.networking.services (in a new Shoot)",
            pods: "spec.networking.pods (in a new Shoot)",
          },
        }
      : undefined,
});
