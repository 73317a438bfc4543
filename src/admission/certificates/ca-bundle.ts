import type { Api } from "../../client/api.ts";
import { type OwnConfiguration, patchOwnConfiguration, setInEveryEntry } from "../own-configurations.ts";

/** Sets `caBundle`, and returns whether it changed. Fails with 409 if a configuration changed since it was read. */
export async function patchCaBundle(
  api: Api,
  configurations: readonly OwnConfiguration[],
  bundle: string,
): Promise<boolean> {
  const value = Buffer.from(bundle).toString("base64");
  const stale = configurations.filter(({ webhooks }) => webhooks.some((hook) => hook.clientConfig.caBundle !== value));
  for (const each of stale) await patchOwnConfiguration(api, each, setInEveryEntry(each, "caBundle", value));
  return stale.length > 0;
}
