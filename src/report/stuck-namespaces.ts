import { nameOfCaller } from "../calls/registered-callers.ts";
import type { CallerHealth } from "../health/health.ts";
import type { NamespaceDeletion } from "../health/stuck-namespaces.ts";
import { counted, formatDuration, listed } from "../util/text/phrases.ts";
import { shellCommand, shellWord } from "../util/text/shell.ts";
import type { Answer } from "./answers.ts";
import type { Item, Section, Step } from "./blocks.ts";

type Action = Omit<Step, "label">;

const MAX_LISTED_NAMESPACES = 20;

const KEEP_FINALIZER =
  "Do not remove the namespace's own finalizer: whatever is still in it would stay in etcd, and come back with the next namespace of that name.";

/** For `doctor`: one line for each. */
export function stuckNamespaceSections(stuck: readonly NamespaceDeletion[]): Section[] {
  const [first] = stuck;
  if (!first) return [];
  const items = stuck.slice(0, MAX_LISTED_NAMESPACES).map(
    (each): Item => ({
      status: isHeld(each) ? "failed" : "warning",
      text: `${each.name}, for ${formatDuration(each.ageMs)}: ${describeCause(each)}`,
    }),
  );
  const more = stuck.length > items.length ? [{ text: `and ${stuck.length - items.length} more` }] : [];
  const text = `For the steps, run \`${shellCommand`reachguard why ${`namespace/${first.name}`}`}\`.`;
  return [
    {
      heading: { text: "Namespaces stuck in Terminating" },
      blocks: [
        { kind: "list", items: [...items, ...more] },
        { kind: "paragraph", text },
      ],
    },
  ];
}

/** For `why`. The answers on what holds it follow this one. */
export function answerToDeletion(deletion: NamespaceDeletion, kubectlFlags: readonly string[]): Answer {
  const { name, ageMs, heldBy, deniedBy } = deletion;
  const kubectl = ["kubectl", ...kubectlFlags].map(shellWord).join(" ");
  const actions: Action[] = [
    ...heldBy.map((health) => ({ text: actionOn(health, name) })),
    ...deniedBy.map((webhook) => ({
      text: `Meet the terms of webhook ${webhook}, or ask whoever owns that policy. Its reason is in the namespace's conditions:`,
      command: `${kubectl} ${shellCommand`describe namespace ${name}`}`,
    })),
    ...actionsOnContent(deletion, kubectl),
    {
      text: "The deletion goes on by itself, within about a minute:",
      command: `${kubectl} ${shellCommand`wait --for=delete ${`namespace/${name}`} --timeout=3m`}`,
    },
  ];
  return {
    verdict: {
      status: isHeld(deletion) ? "failed" : "unknown",
      text: `Namespace ${name} has been Terminating for ${formatDuration(ageMs)}: ${describeCause(deletion)}.`,
    },
    notes: [KEEP_FINALIZER],
    steps: actions.map((action, index) => ({ label: `Step ${index + 1}`, ...action })),
    wayOut: [],
  };
}

function isHeld({ heldBy, deniedBy }: NamespaceDeletion): boolean {
  return heldBy.length + deniedBy.length > 0;
}

/** "APIService v1.example.com (service-missing) holds it". */
export function describeCause(deletion: NamespaceDeletion): string {
  const { heldBy, deniedBy, recovered, hasFailed, finalizers, remaining } = deletion;
  const holders = [...heldBy.map(describeHolder), ...deniedBy.map((name) => `webhook ${name} (it denies a deletion)`)];
  if (holders.length > 0) return `it is held by ${listed(holders, 8)}`;
  if (recovered.length > 0)
    return `it was held by ${listed(recovered.map(({ caller }) => nameOfCaller(caller)))}, which can be reached again`;
  if (hasFailed) return "its deletion fails with an error that names no known webhook or APIService";
  if (finalizers.length > 0) return `its objects wait for the finalizers ${listed(finalizers.map(({ name }) => name))}`;
  if (remaining.length > 0)
    return `it still holds ${listed(remaining.map(({ name, count }) => `${count} of ${name}`))}`;
  return "its conditions show nothing that holds it";
}

function describeHolder({ caller, faults: [fault] }: CallerHealth): string {
  return fault && fault.cause !== "unknown" ? `${nameOfCaller(caller)} (${fault.cause})` : nameOfCaller(caller);
}

function actionOn({ caller }: CallerHealth, namespace: string): string {
  const name = nameOfCaller(caller);
  const isInside = caller.backend.service?.namespace === namespace;
  const lost = isInside ? "Its backend was in this namespace, where nothing can be created now. " : "";
  if (caller.webhook)
    return `Let writes past ${name}. ${lost}${isInside ? "Take" : "Make its fix, or take"} its way out, below.`;
  if (caller.owner.kind === "APIService")
    return `Get ${name} to answer, as below, or remove it if nothing needs its API. ${lost}No namespace is deleted while any API cannot be listed.`;
  return `Get ${name} to answer, as below. ${lost}${isInside ? "Install its operator in another one. " : ""}Keep the CRD: its objects in every namespace would go with it.`;
}

function actionsOnContent(deletion: NamespaceDeletion, kubectl: string): Action[] {
  const { name, hasFailed, recovered, finalizers, remaining } = deletion;
  if (finalizers.length > 0) {
    const waiting = listed(
      finalizers.map(({ name, count }) => `${name} (on ${counted(count, "object")})`),
      8,
    );
    const kinds = remaining.map((each) => each.name).join();
    return [
      {
        text: `See that the controllers behind ${waiting} run. Removing a finalizer by hand skips its cleanup.`,
        ...(kinds && { command: `${kubectl} ${shellCommand`get ${kinds} -n ${name}`}` }),
      },
    ];
  }
  const isUnexplained = hasFailed && !isHeld(deletion) && recovered.length === 0;
  const command = `${kubectl} ${shellCommand`describe namespace ${name}`}`;
  return isUnexplained ? [{ text: "Read the error in its conditions:", command }] : [];
}
