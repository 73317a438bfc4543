import { judgeApplies } from "../engine/applies.ts";
import type { ApplyJudgement, Manifest, State } from "../engine/apply.ts";
import { isDump, isWrite, judgeDump } from "../engine/dump.ts";
import { combine } from "../engine/judge.ts";
import { isSaved } from "../engine/snapshot.ts";
import type { InputDocument } from "../files/manifests.ts";
import { loadPolicy } from "../files/policy-file.ts";
import { type Repository, readRepository } from "../files/repository/read-repository.ts";
import { markRedacted, stateOf } from "../files/state.ts";
import { Cache } from "../kube/cache/cache.ts";
import { kuryrConfigs } from "../network/cni/kuryr.ts";
import type { Policy } from "../policy/policy.ts";
import { InputError } from "../util/input-error.ts";
import { counted, listed } from "../util/text/phrases.ts";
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
  readonly exclude?: readonly string[];
  readonly render: boolean;
}

export async function check(paths: readonly string[], options: CheckOptions): Promise<number> {
  const fromInput = [
    paths.includes("-"),
    ...[options.state, options.routes, options.policy].map((path) => path === "-"),
  ];
  if (fromInput.filter(Boolean).length > 1) throw new InputError("standard input (-) can be read only once");
  const policy = await policyFor(options);
  const namespace = options.live ? (await import("../client/kubeconfig.ts")).namespaceFor(options) : options.namespace;
  const repository = await readRepository(paths, { ...options, namespace });
  saySkipped(repository.skipped);
  const judgement = await judgeRepository(repository, policy, options);
  const where = listed(paths.map((path) => (path === "-" ? "standard input" : path)));
  return conclude(judgement, repository, where, options);
}

/** Prints the report, then the errors, and returns the exit status. */
function conclude(judgement: ApplyJudgement, repository: Repository, where: string, options: ReportOptions): number {
  const { sources, errors } = repository;
  const { checked, crashes } = judgement;
  const unparsed = errors.map(({ message }) => ({ subject: "a file with an error", reason: message }));
  const unknown = [...unparsed, ...repository.unknown, ...judgement.unknown];
  // A folder of ConfigMaps has nothing to judge. One of templates has, but it could not be done.
  const isUnjudged =
    sources !== undefined && checked === 0 && (!repository.hasObjects || repository.unknown.length > 0);
  const incomplete = isUnjudged || errors.length > 0;
  if (checked === 0 && !incomplete)
    say(`nothing to check in ${where}: no Service, webhook, NetworkPolicy or setting of a range was found`);
  for (const { rule, error } of crashes) say(`the rule ${rule} crashed, so it checked nothing: ${error}`);
  const hasReport = !incomplete || checked > 0 || repository.unknown.length > 0;
  const status = hasReport ? printReport({ ...judgement, unknown, sources, incomplete }, options) : 2;
  // The formats for machines have no summary.
  if (sources && checked > 0 && !["text", "markdown", "html"].includes(options.output))
    say(`${counted(checked, "object")} checked, from ${sources}`);
  for (const { message } of errors) say(message);
  if (isUnjudged && errors.length === 0) say(`no Kubernetes object in ${where} could be judged`);
  return incomplete ? 2 : status;
}

async function judgeRepository(
  { documents, manifests, applies }: Repository,
  policy: Policy,
  options: CheckOptions,
): Promise<ApplyJudgement> {
  const isSnapshot = !options.state && !options.live && documents.length === 1 && isSaved(documents[0]?.value);
  const state = isSnapshot ? stateOf(documents) : await stateFor(options, documents, manifests);
  await addOutsideFacts(state.cluster, policy, options.routes);
  const usable = (some: readonly Manifest[]): Manifest[] => some.filter(({ redacted }) => !redacted);
  const hasDump = isSnapshot || isDump(manifests);
  const separate = applies
    .filter(({ name }) => name || !hasDump)
    .map((apply) => ({ ...apply, manifests: usable(apply.manifests) }));
  const judgements = [judgeApplies(separate, state, policy, Date.now())];
  if (hasDump) judgements.push(judgeDump(usable(manifests), state, policy, Date.now()));
  return {
    ...combine([{ findings: [], crashes: [], unknown: state.unknown ?? [] }, ...judgements]),
    checked: judgements.reduce((sum, { checked }) => sum + checked, 0),
    outage: judgements.some(({ outage }) => outage),
  };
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
