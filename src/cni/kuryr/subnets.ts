import { feed, type ItemOf } from "../../kube/feed.ts";
import { clusterScoped } from "../../kube/metadata.ts";
import { API_VERSION } from "../../kube/names.ts";
import { fields, list, text, textOrEmpty } from "../../kube/shape.ts";

/** Neutron's answers, by UUID and in its own words. */
export const neutronSubnets = feed({
  apiVersion: API_VERSION,
  kind: "NeutronSubnet",
  resource: "neutronsubnets",
  external: true,
  read: fields({
    metadata: fields(clusterScoped),
    /** Why there is no answer. */
    trouble: text,
    cidr: textOrEmpty,
    gateway_ip: text,
    allocation_pools: list(fields({ start: textOrEmpty, end: textOrEmpty })),
  }),
});
export type NeutronSubnet = ItemOf<typeof neutronSubnets>;
