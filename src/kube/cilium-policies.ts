import {
  type Decoded,
  type Decoder,
  fields,
  flag,
  list,
  number,
  numberOrText,
  optional,
  refined,
  text,
  texts,
} from "../util/decode.ts";
import { clusterScoped, type KubeObject, namespaced } from "./metadata.ts";
import { defineResource } from "./resource.ts";
import { labelSelector } from "./selector.ts";

/** Only how many there are matters. */
const entries = list(fields({}));

/** An empty list of sources selects nobody, unlike an absent one. It is copied, so that a snapshot keeps it. */
function sources<T>(items: Decoder<readonly T[]>): Decoder<readonly T[] | undefined> {
  return optional(refined(items, (all) => [...all]));
}

const ingressRule = fields({
  fromEndpoints: sources(list(labelSelector)),
  fromEntities: sources(texts),
  fromCIDR: sources(texts),
  fromCIDRSet: sources(list(fields({ cidr: text, except: texts }))),
  fromNodes: sources(entries),
  fromGroups: sources(entries),
  fromRequires: entries,
  icmps: entries,
  toPorts: list(
    fields({
      ports: list(fields({ port: numberOrText, endPort: number, protocol: text })),
      rules: optional(fields({})),
    }),
  ),
});
export type CiliumIngressRule = Decoded<typeof ingressRule>;

const spec = fields({
  /** Absent in a policy for nodes. */
  endpointSelector: optional(labelSelector),
  enableDefaultDeny: fields({ ingress: flag }),
  ingress: list(ingressRule),
  ingressDeny: list(ingressRule),
});
export type CiliumSpec = Decoded<typeof spec>;
export type CiliumPolicy = KubeObject & { readonly spec: CiliumSpec; readonly specs: readonly CiliumSpec[] };

/** Indexed by namespace. */
export const ciliumPolicies = defineResource<CiliumPolicy>({
  apiVersion: "cilium.io/v2",
  kind: "CiliumNetworkPolicy",
  plural: "ciliumnetworkpolicies",
  read: fields({ metadata: fields(namespaced), spec, specs: list(spec) }),
  index: ({ metadata }) => [metadata.namespace ?? ""],
});

export const ciliumClusterwidePolicies = defineResource<CiliumPolicy>({
  apiVersion: "cilium.io/v2",
  kind: "CiliumClusterwideNetworkPolicy",
  plural: "ciliumclusterwidenetworkpolicies",
  read: fields({ metadata: fields(clusterScoped), spec, specs: list(spec) }),
});
