import { namespaceFor } from "../../client/kubeconfig.ts";
import { connect } from "../../client/list-cluster.ts";
import { webhookReport } from "../../engine/cluster-report.ts";
import type { Mention } from "../../evidence/error-text.ts";
import { loadPolicy } from "../../files/policy-file.ts";
import type { Policy } from "../../policy/policy.ts";
import { answersOf, exitStatusOfAnswers, worstFirst } from "../../report/answers.ts";
import type { Format, Report } from "../../report/report.ts";
import { InputError } from "../../util/input-error.ts";
import { probeCallers } from "../doctor-probe.ts";
import type { CommonOptions } from "../options.ts";
import { kubectlFlagsOf, printReport } from "../output.ts";
import { addOutsideFacts } from "../outside-facts.ts";
import { Progress } from "../progress.ts";
import { addEvents, readCluster, readClusterInfo } from "../read-cluster.ts";
import { answersToDenials, questionOfAttempts, questionOfMentions, readMentions } from "./question.ts";
import { NUMEROUS, readSurroundings } from "./surroundings.ts";
import { type FileObject, readObjects, tryObjects } from "./try-file.ts";

export interface WhyOptions extends CommonOptions {
  readonly output: Format;
  readonly filename?: string;
  readonly namespace?: string;
}

/** One of the two is empty. */
interface Input {
  readonly mentions: readonly Mention[];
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
  const onlyDenials = input.mentions.length > 0 && input.mentions.every(({ kind }) => kind === "denial");
  const progress = new Progress();
  const pending = onlyDenials ? explainDenials(input, options) : askCluster(input, policy, options, progress);
  const { report, complete } = await pending.finally(() => progress.end());
  printReport(report, { output: options.output, failOn: "outage" });
  const status = exitStatusOfAnswers(report.answers ?? []);
  return status === 0 && (!complete || report.crashes?.length) ? 2 : status;
}

async function readInput(words: readonly string[], { filename }: WhyOptions): Promise<Input> {
  if (filename === undefined && words.length > 0) return { mentions: await readMentions(words), objects: [] };
  if (filename !== undefined && words.length === 0) return { mentions: [], objects: await readObjects(filename) };
  throw new InputError("give one of these: the error or a webhook's name, - for standard input, or -f FILE");
}

/** A denial explains itself, so this needs no cluster. */
async function explainDenials({ mentions }: Input, options: WhyOptions): Promise<Result> {
  const cluster = await connect(options).then(readClusterInfo, () => undefined);
  return { report: { findings: [], unknown: [], cluster, answers: answersToDenials(mentions) }, complete: true };
}

async function askCluster(input: Input, policy: Policy, options: WhyOptions, progress: Progress): Promise<Result> {
  const { mentions, objects } = input;
  progress.show("reading the cluster");
  const api = await connect(options);
  const [cluster, info] = await Promise.all([readCluster(api, NUMEROUS), readClusterInfo(api)]);
  if (objects.length > 0) progress.show("trying the write as a dry run");
  const question =
    objects.length > 0
      ? questionOfAttempts(cluster, await tryObjects(objects, { api, cluster, namespace: namespaceFor(options) }))
      : questionOfMentions(cluster, mentions);
  const { callers, answers, failingWrite } = question;
  if (callers.length + answers.length === 0) throw new InputError(question.unknown[0]?.reason ?? "");

  if (callers.length > 0) await readSurroundings(cluster, api, callers);
  await addOutsideFacts(cluster, policy, undefined);
  const listeners = { onProgress: (text: string) => progress.show(text), onExit: () => progress.end() };
  const unchecked = await Promise.all([
    callers.length > 0
      ? probeCallers(cluster, api, { callers, settings: policy.settings, failingWrite, ...listeners })
      : [],
    addEvents(cluster, api, callers),
  ]);
  const unknown = [...question.unknown, ...unchecked.flat()];
  const found = { cluster, policy, info: { ...info, time: api.now() }, unknown };
  const report = webhookReport(found, callers);
  return {
    report: { ...report, answers: worstFirst([...answers, ...answersOf(report, kubectlFlagsOf(options))]) },
    complete: question.unknown.length === 0,
  };
}
