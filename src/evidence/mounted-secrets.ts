import { API_VERSION } from "../kube/names.ts";
import { defineResource } from "../kube/resource.ts";

export interface MountedSecret {
  readonly name: string;
  /** When its data was last written. Absent if its metadata could not be read. */
  readonly writtenAt?: number | undefined;
  /** The cert-manager Certificate that it is issued for. */
  readonly certificate?: string | undefined;
}

/** The Secrets in one pod's volumes. It has the pod's name. */
export interface MountedSecrets {
  readonly metadata: { readonly namespace: string; readonly name: string };
  /** When the oldest of its running containers started. */
  readonly startedAt: number | undefined;
  readonly secrets: readonly MountedSecret[];
}

/** Commands add these for a backend whose certificate is at fault. They are never saved, and the guard has none. */
export const mountedSecrets = defineResource({
  apiVersion: API_VERSION,
  kind: "MountedSecrets",
  plural: "mountedsecrets",
  external: true,
  read: (value) => value as MountedSecrets,
});
