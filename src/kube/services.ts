import {
  DecodeError,
  fields,
  flag,
  list,
  map,
  number,
  numberOrText,
  optional,
  refined,
  text,
  textMap,
  textOrEmpty,
  texts,
  withDefault,
} from "../util/decode.ts";
import { type Address, formatAddress, parseAddress } from "../util/net/address.ts";
import { parseCidr } from "../util/net/cidr.ts";
import { maySelect, selectorIndexKey } from "./label-index.ts";
import { annotationsUnder, clusterScoped, labelsUnder, lastWrite, namespaced } from "./metadata.ts";
import { type ClusterView, defineResource, type ItemOf } from "./resource.ts";
import { hasLabels, type Labels } from "./selector.ts";
import { type ServiceReference, serviceKey } from "./service-reference.ts";

const clusterIP = refined(textOrEmpty, (value) => {
  if (value === "" || value === "None" || parseAddress(value)) return value;
  throw new DecodeError(`must be an IP address or None, not ${JSON.stringify(value)}`);
});

const cidr = refined(textOrEmpty, (value) => {
  if (parseCidr(value)) return value;
  throw new DecodeError(`must be a range such as 10.96.0.0/16, not ${JSON.stringify(value)}`);
});

const readService = fields({
  metadata: fields({
    ...namespaced,
    uid: text,
    creationTimestamp: text,
    deletionTimestamp: text,
    labels: labelsUnder("vcluster.loft.sh/"),
    annotations: annotationsUnder("vcluster.loft.sh/", "reachguard.dev/"),
  }),
  spec: fields({
    type: withDefault(text, "ClusterIP"),
    clusterIP,
    clusterIPs: list(clusterIP),
    ipFamilies: texts,
    ipFamilyPolicy: text,
    externalName: text,
    selector: textMap,
    ports: list(
      fields({
        name: text,
        port: withDefault(number, 0),
        targetPort: numberOrText,
        protocol: withDefault(text, "TCP"),
      }),
    ),
  }),
});
export type Service = ReturnType<typeof readService>;
export type ServicePort = Service["spec"]["ports"][number];

/** Indexed by each ClusterIP, as `formatAddress` writes it, by `name:NAME` and by selector. */
export const services = defineResource({
  apiVersion: "v1",
  kind: "Service",
  plural: "services",
  read: readService,
  index: (service) => [
    ...clusterIPsOf(service).map(formatAddress),
    `name:${service.metadata.name}`,
    ...(hasSelector(service) ? [selectorIndexKey(service, service.spec.selector)] : []),
  ],
});

/** The Service's addresses, primary first. None if it is headless, an ExternalName, or not yet given one. */
export function clusterIPsOf({ spec }: Service): Address[] {
  if (spec.type === "ExternalName") return [];
  const written = spec.clusterIPs.length > 0 ? spec.clusterIPs : [spec.clusterIP];
  return written.map((address) => parseAddress(address)).filter((address) => address !== undefined);
}

export function isHeadless({ spec }: Service): boolean {
  return spec.clusterIP === "None" || spec.clusterIPs[0] === "None";
}

export function hasSelector({ spec }: Service): boolean {
  return spec.type !== "ExternalName" && Object.keys(spec.selector).length > 0;
}

/** The Services that select pods with these labels. */
export function servicesSelecting(cluster: ClusterView, namespace: string, labels: Labels): Service[] {
  return maySelect(cluster, services, namespace, labels).filter(({ spec }) => hasLabels(labels, spec.selector));
}

const SERVICE_NAME = "kubernetes.io/service-name";

const readSlice = fields({
  metadata: fields({
    ...namespaced,
    labels: map(textOrEmpty, (key) => key === SERVICE_NAME),
    managedFields: lastWrite,
  }),
  addressType: text,
  ports: list(fields({ name: text, port: number })),
  endpoints: list(
    fields({
      addresses: texts,
      nodeName: text,
      conditions: fields({ ready: flag }),
      targetRef: optional(fields({ name: text })),
    }),
  ),
});

/** Indexed by the `namespace/name` of their Service. */
export const endpointSlices = defineResource({
  apiVersion: "discovery.k8s.io/v1",
  kind: "EndpointSlice",
  plural: "endpointslices",
  read: readSlice,
  index: ({ metadata }) => [`${metadata.namespace}/${metadata.labels[SERVICE_NAME] ?? ""}`],
});
export type EndpointSlice = ItemOf<typeof endpointSlices>;

export const serviceCIDRs = defineResource({
  apiVersion: "networking.k8s.io/v1",
  kind: "ServiceCIDR",
  plural: "servicecidrs",
  read: fields({
    metadata: fields({ ...clusterScoped, deletionTimestamp: text }),
    spec: fields({ cidrs: list(cidr) }),
  }),
});
export type ServiceCIDR = ItemOf<typeof serviceCIDRs>;

/** Whether the Service is known not to exist. */
export function isServiceMissing(cluster: ClusterView, target: ServiceReference): boolean {
  return cluster.complete(services, target.namespace) && !cluster.get(services, serviceKey(target));
}
