import type { Api } from "../../client/api.ts";
import { namespaceFor } from "../../client/kubeconfig.ts";
import { connect } from "../../client/list-cluster.ts";
import { type FoundCluster, webhookReport } from "../../engine/cluster-report.ts";
import { candidatesAmong } from "../../evidence/candidates.ts";
import type { PastedText } from "../../evidence/error-text.ts";
import { loadPolicy } from "../../files/policy-file.ts";
import { healthOf, isFailing } from "../../health/health.ts";
import { namespaceDeletions } from "../../health/stuck-namespaces.ts";
import type { Policy } from "../../policy/policy.ts";
import { answersOf, exitStatusOfAnswers, worstFirst } from "../../report/answers.ts";
import type { Format, Report } from "../../report/report.ts";
import { answerToDeletion } from "../../report/stuck-namespaces.ts";
import { isDenial } from "../../report/text-answers.ts";
import { InputError } from "../../util/input-error.ts";
import { readSaved } from "../doctor.ts";
import type { CommonOptions } from "../options.ts";
import { kubectlFlagsOf, printReport } from "../output.ts";
import { addOutsideFacts } from "../outside-facts.ts";
import { Progress } from "../progress.ts";
import { readCluster, readClusterInfo } from "../read-cluster.ts";
import { answersToErrors, inChosenCluster, type LiveCluster, withErrors } from "./error-answers.ts";
import { questionOfSavedWords, questionOfWords } from "./named-object.ts";
import { Probing } from "./probing.ts";
import { answersToDenials, type Question, readText } from "./question.ts";
import { NUMEROUS } from "./surroundings.ts";
import { type FileObject, readObjects, type Sent, tryObjects } from "./try-file.ts";
import { questionOfWrites } from "./workload-question.ts";

const MAX_PREVIEWED_ERRORS = 2;

export interface WhyOptions extends CommonOptions {
  readonly output: Format;
  readonly filename?: string;
  readonly namespace?: string;
  readonly offline?: true;
  readonly state?: string;
}

/** Either the text or the objects are empty. */
interface Input extends PastedText {
  readonly objects: readonly FileObject[];
}

/** A report, and whether it covers all that was asked. */
interface Result {
  readonly report: Report;
  readonly complete: boolean;
}

export async function why(words: readonly string[], options: WhyOptions): Promise<number> {
  const input = await readInput(words, options);
  const { policy } = await loadPolicy(options.policy);
  const progress = new Progress();
  const { report, complete } = await ask(input, policy, options, progress).finally(() => progress.end());
  printReport(
    { ...report, kubectlFlags: kubectlFlagsOf(options), candidates: candidatesAmong(input.errors) },
    { output: options.output, failOn: "outage" },
  );
  const status = exitStatusOfAnswers(report.answers ?? []);
  return status === 0 && (!complete || report.crashes?.length) ? 2 : status;
}

async function readInput(words: readonly string[], { filename }: WhyOptions): Promise<Input> {
  if (filename === undefined && words.length > 0) return { ...(await readText(words)), objects: [] };
  if (filename !== undefined && words.length === 0)
    return { mentions: [], errors: [], objects: await readObjects(filename) };
  throw new InputError("give one of these: the error or a webhook's name, - for standard input, or -f FILE");
}

/** Takes the best source that there is: a saved cluster, the live one, or else the text alone. */
async function ask(input: Input, policy: Policy, options: WhyOptions, progress: Progress): Promise<Result> {
  if (input.errors.length > 0 && input.errors.every(isDenial)) return explainDenials(input, options);
  if (options.offline) return explainText(input, options, new InputError("--offline does not ask the cluster"));
  if (options.state !== undefined) {
    const found = await readSaved(options.state, policy);
    return answerQuestion(questionOfSavedWords(input, found.cluster, options.namespace), found, options);
  }
  progress.preview(() => describeText(input));
  progress.show("reading the cluster");
  return connect(options).then(
    (api) => askCluster(input, api, policy, options, progress),
    (error) => explainText(input, options, error),
  );
}

/** A denial explains itself, so this needs no cluster. */
async function explainDenials({ errors }: Input, options: WhyOptions): Promise<Result> {
  const isLive = !options.offline && options.state === undefined;
  const cluster = isLive ? await connect(options).then(readClusterInfo, () => undefined) : undefined;
  const answers = inChosenCluster(answersToDenials(errors), kubectlFlagsOf(options));
  return { report: { findings: [], unknown: [], cluster, answers }, complete: true };
}

/** `noCluster` says why there is none. It is thrown if the input is no error that could be read by itself. */
function explainText({ errors }: Input, options: WhyOptions, noCluster: unknown): Result {
  if (errors.length === 0 || !(noCluster instanceof InputError)) throw noCluster;
  const answers = [...answersToErrors(errors.filter((error) => !isDenial(error))), ...answersToDenials(errors)];
  const unknown = [{ subject: "whether it fails now", reason: noCluster.message }];
  return {
    report: { findings: [], unknown, answers: inChosenCluster(answers, kubectlFlagsOf(options)) },
    complete: false,
  };
}

async function askCluster(
  input: Input,
  api: Api,
  policy: Policy,
  options: WhyOptions,
  progress: Progress,
): Promise<Result> {
  const { objects } = input;
  const [cluster, info] = await Promise.all([readCluster(api, NUMEROUS), readClusterInfo(api)]);
  const live = { api, cluster, namespace: namespaceFor(options) };
  await addOutsideFacts(cluster, policy, undefined);
  const probing = new Probing({ api, cluster, progress, settings: policy.settings, ofText: describeText(input) });
  const destination = { ...live, onSlow: (waiting: readonly Sent[]) => probing.addCalledBy(waiting) };
  if (objects.length > 0) progress.show("trying the write as a dry run");
  const question =
    objects.length > 0
      ? questionOfWrites(cluster, await tryObjects(objects, destination))
      : await questionOfWords(input, destination);
  probing.add([...question.callers, ...(question.suspects ?? [])], question.failingWrite);
  const unknown = await probing.finished();
  return answerQuestion(question, { cluster, policy, info: { ...info, time: api.now() }, unknown }, options, live);
}

/** What the text says by itself, to read while the cluster is asked. */
function describeText({ errors }: Input): string[] {
  return answersToErrors(errors.filter((error) => !isDenial(error)).slice(0, MAX_PREVIEWED_ERRORS)).map(
    ({ verdict, notes }) => [verdict.text, ...notes.slice(0, 1)].join(" "),
  );
}

async function answerQuestion(
  question: Question,
  found: FoundCluster,
  options: WhyOptions,
  live?: LiveCluster,
): Promise<Result> {
  const { cluster, policy, info } = found;
  const world = { cluster, settings: policy.settings, now: info.time };
  const failing = (question.suspects ?? []).filter((caller) => isFailing(healthOf(caller, world)));
  const callers = [...new Set([...question.callers, ...failing])];
  const report = webhookReport({ ...found, unknown: [...question.unknown, ...found.unknown] }, callers);
  const kubectlFlags = kubectlFlagsOf(options);
  const ofCallers = inChosenCluster(
    await withErrors(answersOf(report, kubectlFlags), question, cluster, live),
    kubectlFlags,
  );
  const deletions = namespaceDeletions(cluster, report.health, info.time).filter(
    ({ name }) => name === question.terminating,
  );
  const answers = [
    ...deletions.map((deletion) => answerToDeletion(deletion, kubectlFlags)),
    ...worstFirst([...question.answers, ...ofCallers]),
  ];
  if (answers.length === 0) throw new InputError(question.unknown[0]?.reason ?? "");
  const stuckNamespaces = question.terminating ? deletions : undefined;
  return { report: { ...report, answers, stuckNamespaces }, complete: question.unknown.length === 0 };
}
