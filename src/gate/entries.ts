import { serviceBackend } from "../calls/caller.ts";
import type { EvaluationContext } from "../engine/evaluation-context.ts";
import { type Judgement, judgeNewWebhook } from "../engine/judge.ts";
import type { ServiceReference } from "../kube/service-reference.ts";
import type { Finding } from "../policy/decide.ts";
import { exemptionsInForce, patternOf } from "../policy/policy.ts";
import { admissionMessageOf } from "../report/report.ts";
import { isMapping } from "../util/decode.ts";

export const GATE_MAPS = ["deny", "warn", "verified"] as const;
export type GateMap = (typeof GATE_MAPS)[number];

export interface GateEntry {
  readonly map: GateMap;
  readonly text: string;
}

/** What the gate does with a backend that is in no map. It fills in `{backend}` itself. */
export interface UnverifiedEntry {
  readonly action: string;
  readonly message: string;
  readonly except?: string;
}

export interface BackendJudgement extends Pick<Judgement, "crashes"> {
  /** A backend with no entry is unverified. */
  readonly entry: GateEntry | undefined;
}

const UNVERIFIED = "webhook-unverified";
const PLACEHOLDER = { namespace: "{", name: "}", port: 0 };

/** Where a backend belongs in the gate: wherever `judge` puts a new fail-closed webhook on it. */
export function judgeBackend(service: ServiceReference, context: EvaluationContext): BackendJudgement {
  const { policy } = context;
  // Even where it is off, this rule is what tells a backend that was never probed from a healthy one.
  const rules = policy.rules[UNVERIFIED] === "off" ? { ...policy.rules, [UNVERIFIED]: "audit" as const } : policy.rules;
  const judgement = judgeNewWebhook(service, context, { ...policy, rules });
  return { entry: entryOf(service, judgement, context), crashes: judgement.crashes };
}

function entryOf(
  service: ServiceReference,
  { findings, crashes }: Judgement,
  context: EvaluationContext,
): GateEntry | undefined {
  const strongest =
    findings.find(({ action }) => action === "deny") ?? findings.find(({ action }) => action === "warn");
  const [crash] = crashes;
  if (crash && (strongest?.action !== "deny" || strongest.rule === UNVERIFIED)) {
    const { key } = serviceBackend(service);
    return {
      map: "warn",
      text: `${UNVERIFIED}: The rule ${crash.rule} failed, so nothing is known of ${key}. See the guard's log.`,
    };
  }
  if (strongest) {
    const sameAsNoEntry = strongest.rule === UNVERIFIED && strongest.action === judgeUnknownBackend(context)?.action;
    return sameAsNoEntry
      ? undefined
      : { map: strongest.action === "deny" ? "deny" : "warn", text: admissionMessageOf(strongest) };
  }
  if (findings.some(({ rule }) => rule === UNVERIFIED)) return undefined;
  return { map: "verified", text: findings[0]?.cause ?? "passes" };
}

function judgeUnknownBackend(context: EvaluationContext): Finding | undefined {
  return judgeNewWebhook(PLACEHOLDER, context, { ...context.policy, exemptions: [] }).findings[0];
}

export function unverifiedEntryOf(context: EvaluationContext): UnverifiedEntry | undefined {
  const finding = judgeUnknownBackend(context);
  if (!finding || finding.action === "audit") return undefined;
  const except =
    exemptionsInForce(context.policy, finding.rule, () => context.now)
      .map(patternOf)
      .join("|") || undefined;
  return {
    action: finding.action,
    message: admissionMessageOf(finding).replace(serviceBackend(PLACEHOLDER).key, "{backend}"),
    except,
  };
}

type Maps = Readonly<Record<GateMap, unknown>> | Readonly<Record<string, unknown>>;

/** The backend's entry in a gate, or in a stored status. */
export function entryIn(maps: Maps, key: string): GateEntry | undefined {
  for (const map of GATE_MAPS) {
    const texts = maps[map];
    if (isMapping(texts) && key in texts) return { map, text: String(texts[key]) };
  }
  return undefined;
}
