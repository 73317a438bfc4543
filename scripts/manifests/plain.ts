import { stringify } from "yaml";
import { overlay } from "./overlay.ts";
import { CHART, type Manifest, NAMESPACE, render } from "./render.ts";

const HEADER = `# Generated from ${CHART} by \`npm run manifests\`.\n`;

/** Rights go early, so that `kubectl delete -k` takes them before anything that a running guard would make again. */
const ORDER = ["namespace", "crd", "rbac", "limits", "state", "policy", "workload", "gate", "webhook", "allocation"];

const NAMESPACE_MANIFEST = `apiVersion: v1
kind: Namespace
metadata:
  name: ${NAMESPACE}
  labels:
    # Only for the host network. The pods meet the restricted standard in all else.
    pod-security.kubernetes.io/enforce: privileged
`;

const KUSTOMIZATION = { apiVersion: "kustomize.config.k8s.io/v1beta1", kind: "Kustomization" };

function files(folder: string, manifests: readonly Manifest[], nameOf: (manifest: Manifest) => string) {
  const textOf = (name: string): string =>
    manifests.flatMap((manifest) => (nameOf(manifest) === name ? manifest.text : [])).join("---\n");
  return Object.fromEntries(manifests.map(nameOf).map((name) => [`${folder}/${name}`, HEADER + textOf(name)]));
}

function webhookConfig(base: readonly Manifest[]): Record<string, string> {
  const byTemplate = ({ template }: Manifest): string => template;
  const rank = (file: string): number => ORDER.indexOf(file.replace(".yaml", "")) >>> 0;
  const resources = [...new Set(["namespace.yaml", ...base.map(byTemplate)])].sort((a, b) => rank(a) - rank(b));
  return {
    ...files("webhook-config", base, byTemplate),
    "webhook-config/namespace.yaml": HEADER + NAMESPACE_MANIFEST,
    "webhook-config/kustomization.yaml":
      HEADER + stringify({ ...KUSTOMIZATION, sortOptions: { order: "fifo" }, resources }),
  };
}

function certs(base: readonly Manifest[], certified: readonly Manifest[]): Record<string, string> {
  const { added, patches } = overlay(base, certified);
  const byKind = ({ object }: Manifest): string => `${object.kind.toLowerCase()}.yaml`;
  const resources = ["../webhook-config", ...new Set(added.map(byKind))];
  return {
    ...files("certs", added, byKind),
    "certs/kustomization.yaml": [
      HEADER,
      "# The plain manifests, with certificates from cert-manager.\n",
      stringify({ ...KUSTOMIZATION, sortOptions: { order: "fifo" }, resources, patches }, { lineWidth: 0 }),
    ].join(""),
  };
}

/** The contents of webhook-config/ and certs/, by path. */
export function plainManifests(helm: string): Record<string, string> {
  const under = (...values: string[]): Manifest[] =>
    render(helm, ["--no-hooks", ...values.map((value) => `--set=${value}`)]);
  const base = under();
  return {
    ...webhookConfig(base),
    ...certs(base, under("tls.source=cert-manager")),
  };
}
