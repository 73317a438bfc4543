// A repository may describe several clusters or environments. They show in one object being written in two ways.
import { sep } from "node:path";
import type { Manifest } from "../../engine/apply.ts";
import { keyOf } from "../../kube/metadata.ts";
import { installerConfigs } from "../../network/platforms/installer-config.ts";
import { groupBy } from "../../util/group-by.ts";

/** A file, an overlay or a chart, with the objects by which it may differ from another. */
export interface Placed {
  readonly path: string;
  readonly manifests: readonly Manifest[];
}

/** A cluster has one installer, whatever its file calls the cluster. */
export function idOf({ resource, object }: Manifest): string {
  return resource === installerConfigs ? resource.id : `${resource.id} ${keyOf(object)}`;
}

/**
 * Gives a path its variant: the names of those folders and files on it at which two versions of an object part, such as
 * "prod/". What has the variant "" is shared by all, and `apps/prod` has the same variant as `clusters/prod`.
 */
export function variantsAmong(places: readonly Placed[]): (path: string) => string {
  const forks = new Set<string>();
  const versions = places.flatMap(({ path, manifests }) =>
    manifests.map((manifest) => ({ steps: path.split(sep), manifest })),
  );
  const markForks = (some: typeof versions, depth: number): void => {
    if (some.length < 2 || new Set(some.map(({ manifest }) => JSON.stringify(manifest.object))).size < 2) return;
    const branches = groupBy(some, ({ steps }) => steps[depth]);
    for (const branch of branches.filter(([{ steps }]) => depth < steps.length)) {
      if (branches.length > 1) forks.add(branch[0].steps.slice(0, depth + 1).join(sep));
      markForks(branch, depth + 1);
    }
  };
  for (const same of groupBy(versions, ({ manifest }) => idOf(manifest))) markForks(same, 0);
  return (path) =>
    path
      .split(sep)
      .map((step, depth, steps) => (forks.has(steps.slice(0, depth + 1).join(sep)) ? `${step}/` : ""))
      .join("");
}
