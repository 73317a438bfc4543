import { execFileSync } from "node:child_process";
import { parse } from "yaml";

export const CHART = "helm/kube-reachguard";
export const NAMESPACE = "kube-reachguard";

export interface Manifest {
  /** The template that it came from, such as `rbac.yaml`. */
  readonly template: string;
  /** With its comments. */
  readonly text: string;
  readonly object: { readonly apiVersion: string; readonly kind: string; readonly metadata: { readonly name: string } };
}

/** The chart's objects under these flags, in the order of installation. */
export function render(helm: string, flags: readonly string[] = []): Manifest[] {
  const args = ["template", "kube-reachguard", CHART, `--namespace=${NAMESPACE}`, "--kube-version=1.34.0", ...flags];
  const output = execFileSync(helm, args, { encoding: "utf8", stdio: "pipe" });
  return output.split(/^---\n# Source: /m).flatMap((part) => {
    const [, template = "", text = ""] = /^\S+\/(\S+)\n(.*)$/s.exec(part) ?? [];
    const document = parse(text);
    // The chart's only List wraps a single object.
    const object = document?.kind === "List" ? document.items[0] : document;
    return object ? [{ template, text: `${text.trim()}\n`, object }] : [];
  });
}
