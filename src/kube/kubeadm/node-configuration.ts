// The documents that stand beside a ClusterConfiguration in kubeadm's file, as far as they bear on ranges.
import { DecodeError, type Decoder, fields, refined, textOrEmpty, texts } from "../../util/decode.ts";
import { parseAddress } from "../../util/net/address.ts";
import { configMapResource, withRedacted } from "../config-maps.ts";
import { readEmbeddedYaml } from "../embedded-yaml.ts";
import type { KubeObject } from "../metadata.ts";
import { type ClusterView, defineResource, type Resource } from "../resource.ts";

/** Anything but an address may be a secret that an indentation mistake put there. */
const address = refined(textOrEmpty, (written) => (parseAddress(written) ? written : ""));

/** These documents have no metadata. They are named for what they say, so that those of two clusters are both kept. */
function named<T extends object>(decoder: Decoder<T>): Decoder<T & KubeObject> {
  return refined(decoder, (document) => ({ ...document, metadata: { name: JSON.stringify(document) } }));
}

/** Nothing if there are several, since it is not known which belongs to which ClusterConfiguration. */
export function soleDocument<T extends KubeObject>(cluster: ClusterView, resource: Resource<T>): T | undefined {
  const documents = cluster.list(resource);
  return documents.length === 1 ? documents[0] : undefined;
}

/** Only the phases that install cluster DNS. */
const dnsPhases = refined(texts, (phases) => phases.filter((phase) => phase === "addon" || phase === "addon/coredns"));

export const initConfigurations = defineResource({
  apiVersion: "kubeadm.k8s.io/v1beta4",
  kind: "InitConfiguration",
  plural: "initconfigurations",
  external: true,
  read: named(fields({ localAPIEndpoint: fields({ advertiseAddress: address }), skipPhases: dnsPhases })),
});

const readKubelet = fields({
  clusterDNS: refined(texts, (all) => all.filter((written) => parseAddress(written))),
});

export const kubeletConfigurations = defineResource({
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  plural: "kubeletconfigurations",
  external: true,
  read: named(readKubelet),
});

/** The `clusterDNS` of a KubeletConfiguration's text. Empty if the text cannot be read. */
export function clusterDnsIn(text: string): readonly string[] {
  const parsed = readEmbeddedYaml(text);
  try {
    return "fault" in parsed ? [] : readKubelet(parsed.value).clusterDNS;
  } catch (error) {
    if (error instanceof DecodeError) return [];
    throw error;
  }
}

/** Where kubeadm keeps the KubeletConfiguration of a running cluster. */
export const kubeletConfigs = {
  ...configMapResource("kubelet-config", ["kubelet"], {
    namespace: "kube-system",
    toStored: (config) => withRedacted(config, "kubelet", (text) => JSON.stringify({ clusterDNS: clusterDnsIn(text) })),
  }),
  unwatched: true,
} as const;

export const NODE_CONFIGURATION: readonly Resource[] = [initConfigurations, kubeletConfigurations, kubeletConfigs];
