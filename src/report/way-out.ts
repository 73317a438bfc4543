import type { RegisteredCaller } from "../calls/registered-callers.ts";
import { listed } from "../util/text/phrases.ts";
import { shellCommand, shellWord } from "../util/text/shell.ts";
import type { Step } from "./blocks.ts";

/**
 * How to let requests through before the fault is fixed. `callers` are failing entries of one object, and
 * `kubectlFlags` choose the cluster.
 */
export function wayOutFor(callers: readonly RegisteredCaller[], kubectlFlags: readonly string[]): Step[] {
  const closed = callers.filter(({ failClosed }) => failClosed);
  const [first] = closed;
  if (!first) return [];
  if (!first.webhook)
    return [
      { label: "Way out", text: first.owner.kind === "APIService" ? NO_WAY_OUT_OF_API : NO_WAY_OUT_OF_CONVERSION },
    ];
  const kubectl = ["kubectl", ...kubectlFlags].map(shellWord).join(" ");
  const setTo = (failurePolicy: string): string => {
    const patch = JSON.stringify(closed.flatMap((each) => patchFor(each, failurePolicy)));
    return `${kubectl} ${shellCommand`patch ${first.owner.kind.toLowerCase()} ${first.owner.name} --type=json -p ${patch}`}`;
  };
  const unchecked = listed([...new Set(closed.map(({ blocks }) => blocks))]);
  const effect = first.owner.kind.startsWith("Mutating") ? "unchecked and unchanged" : "unchecked";
  return [
    { label: "Way out", text: "Until it is fixed, set failurePolicy to Ignore:", command: setTo("Ignore") },
    {
      label: "Meanwhile",
      text: `While the call fails, ${unchecked} passes ${effect}, after waiting for any timeout. An operator or a GitOps tool may put Fail back.`,
    },
    { label: "Undo", text: "Once it works again:", command: setTo("Fail") },
  ];
}

/** The `test` makes the patch fail, and not change another entry, if the list has changed since the report. */
function patchFor({ field, webhook }: RegisteredCaller, failurePolicy: string): object[] {
  const entry = `/webhooks/${field[1]}`;
  return [
    { op: "test", path: `${entry}/name`, value: webhook?.name },
    { op: "replace", path: `${entry}/failurePolicy`, value: failurePolicy },
  ];
}

const NO_WAY_OUT_OF_API =
  "An APIService has no failurePolicy. If nothing needs its API, save it and delete it: discovery and the deletion of namespaces then work again.";

const NO_WAY_OUT_OF_CONVERSION =
  "A conversion webhook has no failurePolicy. Requests for the version in which objects are stored still work. Do not set the strategy to None: that can corrupt objects.";
