import type { Apply } from "../../engine/applies.ts";
import type { Manifest } from "../../engine/apply.ts";
import { SUBJECTS } from "../../engine/subjects.ts";
import { isCniWorkload } from "../../network/cni-settings.ts";
import { idOf, type Placed, variantsAmong } from "./variants.ts";

const RANGE_SUBJECTS = ["KubeadmConfig", "InstallerConfig", "ApiserverPod", "ServiceCIDR", "CniSettings"];

function setsRanges({ resource, object }: Manifest): boolean {
  return RANGE_SUBJECTS.includes(SUBJECTS.get(resource) ?? "") || isCniWorkload(resource, object);
}

function isSubject({ resource }: Manifest): boolean {
  return SUBJECTS.has(resource);
}

function only(places: readonly Placed[], keep: (manifest: Manifest) => boolean): Placed[] {
  return places.map(({ path, manifests }) => ({ path, manifests: manifests.filter(keep) }));
}

/**
 * The plain files are one apply, or one for each variant. Each overlay or chart is another, together with the ranges that
 * the plain files set for its cluster.
 */
export function appliesOf(
  plain: readonly Placed[],
  rendered: readonly (Placed & { readonly name: string })[],
): Apply[] {
  const variantOf = variantsAmong(only(plain, isSubject));
  const files = plain.map(({ path, manifests }) => ({ variant: variantOf(path), manifests }));
  const variants = [...new Set(["", ...files.map(({ variant }) => variant)])];
  const ofFiles = variants
    .filter((variant) => !variants.some((other) => other !== variant && other.startsWith(variant)))
    .map((whole) => ({
      manifests: files.flatMap(({ variant, manifests }) => (whole.startsWith(variant) ? manifests : [])),
    }));

  const settings = only(plain, setsRanges).filter(({ manifests }) => manifests.length > 0);
  const clusterOf = variantsAmong([...settings, ...only(rendered, setsRanges)]);
  const ofRenders = rendered.map(({ path, name, manifests }) => {
    const own = new Set(manifests.map(idOf));
    const ranges = settings.filter((file) => clusterOf(path).startsWith(clusterOf(file.path)));
    return {
      name,
      manifests: [...ranges.flatMap((file) => file.manifests).filter((each) => !own.has(idOf(each))), ...manifests],
    };
  });
  return [...ofFiles, ...ofRenders];
}
