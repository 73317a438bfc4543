// The object in which a CNI's chart would set its ranges, made from a release's values.
import { isPlaceholder } from "../../network/platforms/installer-config.ts";
import { isMapping, valueAt } from "../../util/decode.ts";
import type { Document } from "../../util/yaml/documents.ts";
import { Unchecked } from "./folders.ts";
import { printed, type Release } from "./releases.ts";

/** A release's values, by their dotted paths. */
interface Values {
  readonly namespace: string | undefined;
  any(path: string): unknown;
  text(path: string): string | undefined;
  /** A value that sets a range, as a list. `byDefault` is the chart's own. */
  ranges(paths: readonly string[], byDefault: readonly unknown[]): unknown[];
}

function cilium(values: Values): object {
  const mode = values.text("ipam.mode") ?? "cluster-pool";
  const pool = (family: string, byDefault: string): string | undefined => {
    const paths = ["List", ""].map((suffix) => `ipam.operator.clusterPool${family}PodCIDR${suffix}`);
    const isEnabled = (values.text(`${family.toLowerCase()}.enabled`) ?? String(family === "IPv4")) === "true";
    return mode === "cluster-pool" && isEnabled ? values.ranges(paths, [byDefault]).map(printed).join(" ") : undefined;
  };
  const cloud = ["eni", "azure", "alibabacloud"].find((name) => values.text(`${name}.enabled`) === "true");
  const data = {
    ipam: cloud ?? mode,
    "cluster-pool-ipv4-cidr": cloud ? undefined : pool("IPv4", "10.0.0.0/8"),
    "cluster-pool-ipv6-cidr": cloud ? undefined : pool("IPv6", "fd00::/104"),
    "routing-mode": values.text("routingMode"),
    "tunnel-protocol": values.text("tunnelProtocol"),
    "kube-proxy-replacement": values.text("kubeProxyReplacement"),
    "cni-chaining-mode": values.text("cni.chainingMode"),
    "enable-policy": values.text("policyEnforcementMode"),
    "policy-audit-mode": values.text("policyAuditMode"),
    "policy-cidr-match-mode": values.text("policyCIDRMatchMode"),
  };
  const metadata = { name: "cilium-config", namespace: values.namespace ?? "kube-system" };
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data };
}

function calico(values: Values): object | undefined {
  if (values.text("installation.enabled") === "false") return undefined;
  const ipPools = values.ranges(["installation.calicoNetwork.ipPools"], []);
  const spec = { cni: values.any("installation.cni"), calicoNetwork: { ipPools } };
  return { apiVersion: "operator.tigera.io/v1", kind: "Installation", metadata: { name: "default" }, spec };
}

function flannel(values: Values): object {
  const [Network] = values.ranges(["podCidr"], ["10.244.0.0/16"]);
  const IPv6Network = values.text("podCidrv6") && values.ranges(["podCidrv6"], [])[0];
  const Backend = { Type: values.text("flannel.backend") ?? "vxlan" };
  const conf = { Network, EnableIPv4: Boolean(Network), IPv6Network, EnableIPv6: Boolean(IPv6Network), Backend };
  const metadata = { name: "kube-flannel-cfg", namespace: values.namespace ?? "kube-flannel" };
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data: { "net-conf.json": JSON.stringify(conf) } };
}

const CHARTS = new Map([
  ["cilium", cilium],
  ["tigera-operator", calico],
  ["flannel", flannel],
]);

/** Nothing for another chart. Throws Unchecked if the ranges are not known. */
export function cniSettingsOf({ chart, namespace, layers, locate }: Release): Document | undefined {
  const layerWith = (path: string): Document | undefined =>
    layers.findLast((layer) => valueAt(layer?.value, path.split(".")) !== undefined);
  const any = (path: string): unknown => valueAt(layerWith(path)?.value, path.split("."));
  let location: ReturnType<Document["locate"]> | undefined;
  const ranges: Values["ranges"] = (paths, byDefault) => {
    const path = paths.find(layerWith);
    const layer = path === undefined ? undefined : layerWith(path);
    // Values that are kept elsewhere override the layers before them, and the chart's defaults.
    if (layers.slice(layer ? layers.indexOf(layer) : 0).includes(undefined))
      throw new Unchecked("its values are kept in a file, ConfigMap or Secret that was not read");
    if (path === undefined) return [...byDefault];
    const value = any(path);
    if (isPlaceholder(JSON.stringify(value))) throw new Unchecked(`${path} holds a placeholder`);
    location ??= layer?.locate(path.split("."));
    // A parameter gives a list's items by their numbers, each in a layer of its own.
    if (!isMapping(value)) return [value].flat();
    const parts = layers.map((each) => valueAt(each?.value, path.split("."))).filter(isMapping);
    return [...new Set(parts.flatMap(Object.keys))].map((index) => {
      const items = parts.flatMap((part) => part[index] ?? []);
      return items.every(isMapping) ? Object.assign({}, ...items) : items.at(-1);
    });
  };
  const text = (path: string): string | undefined => (any(path) === undefined ? undefined : printed(any(path)));
  const value = CHARTS.get(chart)?.({ namespace, any, text, ranges });
  return value && { value, locate: () => location ?? locate([]) };
}
