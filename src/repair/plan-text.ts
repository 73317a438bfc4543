import { BYPASS_TIMEOUT_SECONDS } from "../kube/bypass.ts";
import type { OutputStyle } from "../report/report.ts";
import { escapeCiCommands, paint, wrap } from "../report/terminal.ts";
import { listed } from "../util/text/phrases.ts";
import { oneLine } from "../util/text/printable.ts";
import { nameOfDependent } from "./dependents.ts";
import { HELM, managersOfAddress } from "./obstacles.ts";
import type { Move, Note, Plan, WebhookChange } from "./plan.ts";
import { keyOfSaved, type MovingService } from "./saved-service.ts";

const WHY_MOVE =
  "The apiserver and other host-network clients cannot reach these addresses, and a ClusterIP cannot be changed.";

const INTERRUPTS =
  "Each Service is deleted and created again with all else unchanged. It takes no new connections for a moment, and open " +
  "ones may break. Running pods keep the old address in their *_SERVICE_HOST variables until they restart, and DNS " +
  "caches keep it for up to 30 seconds.";

function webhookNote({ webhook, kind, configuration, failurePolicy, writes }: WebhookChange): Note {
  const entry = `${webhook} in ${kind} ${configuration}`;
  if (failurePolicy === "Fail") return { subject: `Undo the bypass of ${entry}`, text: "" };
  return {
    subject: `Set failurePolicy: Ignore and timeoutSeconds: ${BYPASS_TIMEOUT_SECONDS} on ${entry}`,
    text: `Whenever the webhook fails, ${writes} then passes unchecked.`,
  };
}

function moveNote({ saved, clusterIPs, progress, backendOf, isReturn }: Move): Note {
  // A Service is not moved if its Helm release names the address.
  const isPinned = managersOfAddress(saved.service).some((manager) => manager !== HELM);
  const details = [
    progress === "deleted" && "It does not exist now, and is created from the backup.",
    backendOf.length > 0 && `It is the backend of ${listed(backendOf)}.`,
    !isReturn && isPinned && "Its manifest names the old address: change that too.",
  ];
  return {
    subject: `${keyOfSaved(saved)}: ${saved.service.spec.clusterIPs.join(", ")} → ${clusterIPs.join(", ")}`,
    text: details.filter(Boolean).join(" "),
  };
}

/** What a run that stops in the middle of this Service may leave behind. */
export function whatIsMissing(moving: MovingService): string {
  const { service, endpoints, dependents } = moving;
  const parts = [
    ...(service.spec.ports ?? []).flatMap(({ nodePort }) => (nodePort ? `its node port ${nodePort}` : [])),
    ...(endpoints ? ["its Endpoints"] : []),
    ...(dependents.length > 0 ? [`its ownership of ${listed(dependents.map(nameOfDependent))}`] : []),
    "its field managers",
  ];
  return `Service ${keyOfSaved(moving)} may be MISSING, or lack ${parts.join(", or ")}. The backup holds it.`;
}

/** The plan, lasting fix first. Empty if there is nothing to say. */
export function renderPlan(plan: Plan, style: OutputStyle): string {
  const section = (title: string, notes: readonly Note[], ...introduction: string[]): string[] => {
    if (notes.length === 0) return [];
    const items = notes.flatMap(({ subject, text }) => [
      ...wrap(style, "  - ", oneLine(subject)),
      ...(text ? wrap(style, "      ", oneLine(text)) : []),
    ]);
    return [paint(style, "bold", title), ...introduction.flatMap((text) => wrap(style, "  ", text)), ...items, ""];
  };
  const moves = plan.moves.filter(({ progress }) => progress !== "moved");
  const isUndo = moves.some(({ isReturn }) => isReturn);
  const lines = [
    ...section(
      "The lasting fix, which is yours to make: make the two ranges agree",
      plan.lastingFixes,
      "Until they do, new Services get unrouted addresses too, unless the guard steers them. If the CNI can route the whole range, no Service has to move.",
    ),
    ...section("Change these webhooks", plan.webhooks.map(webhookNote)),
    ...(isUndo
      ? section("Move these Services back", moves.map(moveNote), INTERRUPTS)
      : section("Move these Services to routed addresses", moves.map(moveNote), WHY_MOVE, INTERRUPTS)),
    ...section("Left to you", plan.left),
    ...section("Could not check", plan.unknown),
  ];
  return escapeCiCommands(lines.map((line) => `${line}\n`).join(""));
}
