import { groupOf } from "./resource.ts";

/** A built-in kind that a command takes as `KIND/NAME`. */
export interface NamedKind {
  readonly kind: string;
  readonly apiVersion: string;
  readonly plural: string;
  readonly shortName?: string;
  readonly namespaced: boolean;
}

export interface KindName extends NamedKind {
  readonly name: string;
}

const KINDS: readonly NamedKind[] = [
  { kind: "Deployment", apiVersion: "apps/v1", plural: "deployments", shortName: "deploy", namespaced: true },
  { kind: "StatefulSet", apiVersion: "apps/v1", plural: "statefulsets", shortName: "sts", namespaced: true },
  { kind: "DaemonSet", apiVersion: "apps/v1", plural: "daemonsets", shortName: "ds", namespaced: true },
  { kind: "ReplicaSet", apiVersion: "apps/v1", plural: "replicasets", shortName: "rs", namespaced: true },
  { kind: "Job", apiVersion: "batch/v1", plural: "jobs", namespaced: true },
  { kind: "CronJob", apiVersion: "batch/v1", plural: "cronjobs", shortName: "cj", namespaced: true },
  { kind: "Pod", apiVersion: "v1", plural: "pods", shortName: "po", namespaced: true },
  { kind: "Service", apiVersion: "v1", plural: "services", shortName: "svc", namespaced: true },
  { kind: "Secret", apiVersion: "v1", plural: "secrets", namespaced: true },
  { kind: "ConfigMap", apiVersion: "v1", plural: "configmaps", shortName: "cm", namespaced: true },
  { kind: "Namespace", apiVersion: "v1", plural: "namespaces", shortName: "ns", namespaced: false },
  { kind: "Node", apiVersion: "v1", plural: "nodes", shortName: "no", namespaced: false },
];

/** A DNS subdomain, as the names of all these kinds are. So it is safe in a URL's path and in a shell command. */
const NAME = /^[a-z\d](?:[a-z\d.-]{0,251}[a-z\d])?$/;

/** The kind that kubectl takes this word for: `deploy`, `Deployment`, `deployments.apps` or `deployments.v1.apps`. */
export function kindNamed(word: string): NamedKind | undefined {
  const [name, ...qualifiers] = word.toLowerCase().split(".");
  return KINDS.find(({ kind, apiVersion, plural, shortName }) => {
    const group = groupOf(apiVersion);
    const isInGroup = ["", group, `v1.${group}`].includes(qualifiers.join("."));
    return isInGroup && [kind.toLowerCase(), plural, shortName].includes(name);
  });
}

/** Reads `deployment/web`. Gives nothing for any other kind, or for a name that no object can have. */
export function parseKindName(word: string): KindName | undefined {
  const [type = "", name = "", ...rest] = word.split("/");
  const kind = kindNamed(type);
  return kind && rest.length === 0 && NAME.test(name) ? { ...kind, name } : undefined;
}
