import { render } from "../report/render.ts";
import { exitStatus, type OutputStyle, type Report } from "../report/report.ts";
import type { CommonOptions, ReportOptions } from "./options.ts";

/** Colour and wrapping on a terminal; whole plain lines in a pipe, for `grep` and CI logs. */
export function outputStyleOf(
  stream: NodeJS.WriteStream = process.stdout,
  env: NodeJS.ProcessEnv = process.env,
): OutputStyle {
  const wanted = env.FORCE_COLOR ? env.FORCE_COLOR !== "0" : stream.isTTY === true && env.TERM !== "dumb";
  return { colour: wanted && !env.NO_COLOR, width: (stream.isTTY && stream.columns) || Number.POSITIVE_INFINITY };
}

/** Writes the report to standard output, and returns the exit status. */
export function printReport(report: Report, { output, failOn }: ReportOptions): number {
  process.stdout.write(render(output, report, { ...outputStyleOf(), failOn }));
  return exitStatus(report, failOn);
}

/** A printed command must go to the cluster that this run was told to use. */
export function kubectlFlagsOf({ kubeconfig, context }: CommonOptions): string[] {
  return [...(kubeconfig ? [`--kubeconfig=${kubeconfig}`] : []), ...(context ? [`--context=${context}`] : [])];
}
