import type { RegisteredCaller } from "../../calls/registered-callers.ts";
import { namespaceFor } from "../../client/kubeconfig.ts";
import { connect } from "../../client/list-cluster.ts";
import { loadPolicy } from "../../files/policy-file.ts";
import { webhookConfigurations } from "../../kube/webhooks.ts";
import { InputError } from "../../util/input-error.ts";
import type { CommonOptions } from "../options.ts";
import { kubectlFlagsOf } from "../output.ts";
import { addOutsideFacts } from "../outside-facts.ts";
import { readCluster, whyUnlisted } from "../read-cluster.ts";
import { questionOfWords } from "../why/named-object.ts";
import { readText } from "../why/question.ts";
import { NUMEROUS, readSurroundings } from "../why/surroundings.ts";
import { readObjects, tryObjects } from "../why/try-file.ts";
import { questionOfWrites } from "../why/workload-question.ts";
import type { Session } from "./backend.ts";

export interface TargetOptions extends CommonOptions {
  readonly filename?: string;
  readonly namespace?: string;
  readonly undo?: true;
}

/** Reads the cluster, and finds the callers that `why` would ask about. */
export async function readTarget(
  words: readonly string[],
  options: TargetOptions,
): Promise<{ session: Session; callers: readonly RegisteredCaller[] }> {
  const { filename } = options;
  if ((filename === undefined) === (words.length === 0))
    throw new InputError("give one of these: the error or a webhook's name, - for standard input, or -f FILE");
  const input = filename === undefined ? await readText(words) : await readObjects(filename);
  const { policy } = await loadPolicy(options.policy);
  const api = await connect(options);
  const cluster = await readCluster(api, NUMEROUS);
  const unlisted = whyUnlisted(cluster, webhookConfigurations);
  if (unlisted) throw new InputError(`cannot find every webhook on the backend: ${unlisted}`);
  const live = { api, cluster, namespace: namespaceFor(options) };
  const { callers, errors, failsNow, unknown } = Array.isArray(input)
    ? questionOfWrites(cluster, await tryObjects(input, live))
    : await questionOfWords(input, live);
  // A write that passes still names the fail-open webhooks on its way, which only an undo needs.
  const hasPassed = failsNow && errors.length === 0 && !callers.some(({ failClosed }) => failClosed);
  if (callers.length === 0 || (hasPassed && !options.undo))
    throw new InputError(unknown[0]?.reason ?? "no call to a webhook fails there, so nothing was changed");
  await readSurroundings(cluster, api, callers);
  await addOutsideFacts(cluster, policy, undefined);
  return { session: { api, cluster, settings: policy.settings, kubectlFlags: kubectlFlagsOf(options) }, callers };
}
