import { judgeApply, type Manifest, type State } from "../engine/apply.ts";
import { isDump, isWrite, judgeDump } from "../engine/dump.ts";
import { isSaved } from "../engine/snapshot.ts";
import { readDocumentsToCheck } from "../files/documents.ts";
import { type InputDocument, manifestsOf } from "../files/manifests.ts";
import { loadPolicy } from "../files/policy-file.ts";
import { markRedacted, stateOf } from "../files/state.ts";
import { Cache } from "../kube/cache/cache.ts";
import { kuryrConfigs } from "../network/cni/kuryr.ts";
import type { Policy } from "../policy/policy.ts";
import { InputError } from "../util/input-error.ts";
import { listed } from "../util/text/phrases.ts";
import { loadState, saySkipped } from "./load-state.ts";
import type { CommonOptions, ReportOptions } from "./options.ts";
import { printReport } from "./output.ts";
import { addOutsideFacts } from "./outside-facts.ts";
import { say } from "./say.ts";

export interface CheckOptions extends CommonOptions, ReportOptions {
  readonly state?: string;
  readonly live?: true;
  readonly routes?: string;
  readonly namespace?: string;
}

export async function check(paths: readonly string[], options: CheckOptions): Promise<number> {
  const fromInput = [
    paths.includes("-"),
    ...[options.state, options.routes, options.policy].map((path) => path === "-"),
  ];
  if (fromInput.filter(Boolean).length > 1) throw new InputError("standard input (-) can be read only once");
  const policy = await policyFor(options);
  const { documents, skipped } = await readDocumentsToCheck(paths);
  saySkipped(skipped);
  const namespace = options.live ? (await import("../client/kubeconfig.ts")).namespaceFor(options) : options.namespace;
  const manifests = documents.flatMap((document) => [...manifestsOf(document, namespace)]);
  const isSnapshot = !options.state && !options.live && documents.length === 1 && isSaved(documents[0]?.value);
  const state = isSnapshot ? stateOf(documents) : await stateFor(options, documents, manifests);
  await addOutsideFacts(state.cluster, policy, options.routes);
  const judgeAll = isSnapshot || isDump(manifests) ? judgeDump : judgeApply;
  const judgement = judgeAll(
    manifests.filter(({ redacted }) => !redacted),
    state,
    policy,
    Date.now(),
  );
  if (judgement.checked === 0) {
    const where = listed(paths.map((path) => (path === "-" ? "standard input" : path)));
    say(`nothing to check in ${where}: no Service, webhook, NetworkPolicy or setting of a range was found`);
  }
  for (const { rule, error } of judgement.crashes) say(`the rule ${rule} crashed, so it checked nothing: ${error}`);
  return printReport({ ...judgement, unknown: [...(state.unknown ?? []), ...judgement.unknown] }, options);
}

async function policyFor(options: CheckOptions): Promise<Policy> {
  if (!options.live || options.policy !== undefined) return (await loadPolicy(options.policy)).policy;
  const { connect } = await import("../client/list-cluster.ts");
  return (await import("./installed-policy.ts")).installedPolicy(await connect(options));
}

/** The cluster that the flags name, if they name one. */
async function namedState(options: CheckOptions): Promise<State | undefined> {
  if (options.live) return { cluster: await (await import("../client/list-cluster.ts")).listCluster(options) };
  return options.state === undefined ? undefined : loadState(options.state);
}

/** The cluster to judge against: the named one, with whatever the input itself says of it. */
async function stateFor(
  options: CheckOptions,
  documents: readonly InputDocument[],
  manifests: readonly Manifest[],
): Promise<State> {
  const dumped = isDump(manifests) ? manifests.filter((manifest) => !isWrite(manifest)) : [];
  const named = await namedState(options);
  if (!named && dumped.length > 0) return stateOf(documents, dumped);
  const state = named ?? { cluster: new Cache() };
  // Kuryr's configuration may come with the same apply, and is needed to ask Neutron.
  const kuryr = manifests.filter(({ resource }) => resource === kuryrConfigs);
  for (const { resource, object } of [...dumped, ...kuryr]) state.cluster.put(resource, object);
  markRedacted(state.cluster, manifests);
  return state;
}
