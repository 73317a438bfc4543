import type { RegisteredCaller } from "../calls/registered-callers.ts";
import type { CallerHealth } from "../health/health.ts";
import { counted, listed } from "../util/text/phrases.ts";
import type { Statement } from "./blocks.ts";

/** "webhook checker.example.com", or "APIService v1beta1.metrics.k8s.io". */
export function nameOfCaller({ webhook, owner }: RegisteredCaller): string {
  if (webhook) return `webhook ${webhook.name}`;
  return `${owner.kind === "APIService" ? "APIService" : "the conversion webhook of"} ${owner.name}`;
}

/** What the callers block is a write, unless all are conversions or APIServices, which reads need too. */
export function nounFor(calls: readonly CallerHealth[]): string {
  return calls.some(({ caller }) => caller.webhook) ? "Writes" : "Requests";
}

function namesOf(calls: readonly CallerHealth[]): string {
  return listed([...new Set(calls.map(({ caller }) => nameOfCaller(caller)))]);
}

/** Whether writes fail now. It says that none does only if every webhook is known, and has answered a real call. */
export function outageOf(calls: readonly CallerHealth[], webhooksKnown: boolean): Statement[] {
  const blocking = calls.filter(({ impact }) => impact === "blocking");
  const skipped = calls.filter(({ impact }) => impact === "skipped");
  const suspected = calls.filter(({ state, caller }) => state === "suspected" && caller.failClosed);
  const statements: (Statement | false)[] = [
    blocking.length > 0 && {
      status: "failed",
      text: `${nounFor(blocking)} fail now, because of ${namesOf(blocking)}.`,
    },
    !webhooksKnown && {
      status: "unknown",
      text: `Whether ${blocking.length > 0 ? "other " : ""}webhooks block writes is not known: some configurations could not be read.`,
    },
    suspected.length > 0 && {
      status: "warning",
      text: `${nounFor(suspected)} may be failing: a fault is suspected in ${namesOf(suspected)}.`,
    },
    webhooksKnown && blocking.length + suspected.length === 0 && whatWasTested(calls),
    skipped.length > 0 && {
      status: "warning",
      text: `Writes go unchecked by ${namesOf(skipped)}: the calls fail, and failurePolicy is Ignore.`,
    },
  ];
  return statements.filter((each) => each !== false);
}

function whatWasTested(calls: readonly CallerHealth[]): Statement {
  if (calls.length === 0) return { status: "passed", text: "No webhook is registered, so none can block a write." };
  const count = (state: CallerHealth["state"]): number => calls.filter((call) => call.state === state).length;
  const tested = [
    ["a real call passed for", count("up")],
    ["only the path was tested for", count("reachable")],
    ["nothing was probed for", count("unknown")],
  ] as const;
  const parts = tested.filter(([, total]) => total > 0).map(([words, total]) => `${words} ${total}`);
  const detail = parts.length > 0 ? ` Of ${counted(calls.length, "webhook")}, ${listed(parts)}.` : "";
  return {
    status: count("up") === calls.length ? "passed" : "unknown",
    text: `No write is known to fail.${detail}`,
  };
}
