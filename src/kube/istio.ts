import { fields, map, refined, text, textMap, textOrEmpty } from "../util/decode.ts";
import { namespaced } from "./metadata.ts";
import { defineResource, type ItemOf } from "./resource.ts";
import type { Labels } from "./selector.ts";

/** The annotations of a pod that say whether Istio takes its inbound connections. */
export const ISTIO_ANNOTATIONS = {
  sidecar: "sidecar.istio.io/status",
  ambient: "ambient.istio.io/redirection",
  interception: "sidecar.istio.io/interceptionMode",
  includedPorts: "traffic.sidecar.istio.io/includeInboundPorts",
  excludedPorts: "traffic.sidecar.istio.io/excludeInboundPorts",
} as const;

/** On a pod or its namespace, it can close every port of a pod in Linkerd's mesh. */
export const LINKERD_INBOUND_POLICY = "config.linkerd.io/default-inbound-policy";
export const LINKERD_INJECTION = "linkerd.io/inject";

const KEPT: readonly string[] = [...Object.values(ISTIO_ANNOTATIONS), LINKERD_INBOUND_POLICY, LINKERD_INJECTION];

/** Undefined for a pod or namespace outside any mesh. The sidecar's status is long, and only its presence matters. */
export const meshAnnotations = refined(
  map(textOrEmpty, (key) => KEPT.includes(key)),
  (annotations): Labels | undefined => {
    if (ISTIO_ANNOTATIONS.sidecar in annotations) return { ...annotations, [ISTIO_ANNOTATIONS.sidecar]: "" };
    return Object.keys(annotations).length > 0 ? annotations : undefined;
  },
);

const mutualTLS = fields({ mode: text });

const readPeerAuthentication = fields({
  metadata: fields({ ...namespaced, creationTimestamp: text }),
  spec: fields({ selector: fields({ matchLabels: textMap }), mtls: mutualTLS, portLevelMtls: map(mutualTLS) }),
});

/** Indexed by namespace. Every supported Istio serves `v1beta1`. */
export const peerAuthentications = defineResource({
  apiVersion: "security.istio.io/v1beta1",
  kind: "PeerAuthentication",
  plural: "peerauthentications",
  read: readPeerAuthentication,
  index: ({ metadata }) => [metadata.namespace],
});
export type PeerAuthentication = ItemOf<typeof peerAuthentications>;
