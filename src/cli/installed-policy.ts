import { type Api, hasStatus } from "../client/api.ts";
import { digestOf } from "../files/policy-reloader.ts";
import { GUARD } from "../kube/names.ts";
import { REACHABILITIES_PATH, REACHABILITY } from "../kube/reachability.ts";
import { BASELINE } from "../policy/bundles.ts";
import type { Policy } from "../policy/policy.ts";
import { fields, list, text, textMap } from "../util/decode.ts";
import { messageOf, oneLine } from "../util/text/printable.ts";
import { say } from "./say.ts";

const POLICY_CONFIG_MAP = `${GUARD}-policy`;

const readBinding = fields({ subjects: list(fields({ namespace: text })) });
const readStatus = fields({ status: fields({ policy: text }) });
const readConfigMap = fields({ data: textMap });

/** The installed guard's policy, or the baseline if there is none that these credentials may read. */
export async function installedPolicy(api: Api): Promise<Policy> {
  const namespace = await guardNamespace(api);
  const source = `ConfigMap ${oneLine(namespace, 63)}/${POLICY_CONFIG_MAP}`;
  try {
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/configmaps/${POLICY_CONFIG_MAP}`;
    const { data } = readConfigMap(await api.call("GET", path));
    const { readMountedPolicy } = await import("../files/policy-chain.ts");
    const policy = readMountedPolicy(data);
    if (digestOf(policy) !== digestOf(BASELINE))
      say(`using the installed guard's policy, from ${source}; --policy names another`);
    return policy;
  } catch (error) {
    api.deadline?.throwIfAborted();
    if (!hasStatus(error, 403, 404) || (await runsAnotherPolicy(api)))
      say(`using baseline@1, since ${source} cannot be read: ${oneLine(messageOf(error), 300)}`);
    return BASELINE;
  }
}

/** Only an administrator can write this binding. A search for the ConfigMap by name could find a tenant's. */
async function guardNamespace(api: Api): Promise<string> {
  const path = `/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/${GUARD}`;
  return readBinding(await api.call("GET", path).catch(() => undefined)).subjects[0]?.namespace ?? GUARD;
}

async function runsAnotherPolicy(api: Api): Promise<boolean> {
  const { status } = readStatus(await api.call("GET", `${REACHABILITIES_PATH}/${REACHABILITY}`).catch(() => undefined));
  return status.policy !== undefined && status.policy !== digestOf(BASELINE);
}
