import type { Judgement } from "../engine/judge.ts";
import { SELF_TEST } from "../kube/names.ts";
import { admissionMessageOf } from "../report/report.ts";
import type { Action } from "../rules/rule.ts";
import type { Write } from "../rules/write.ts";

export interface AdmissionResponse {
  readonly allowed: boolean;
  readonly status?: { readonly code: number; readonly reason: string; readonly message: string };
  readonly warnings?: readonly string[];
  readonly auditAnnotations?: Readonly<Record<string, string>>;
  readonly patchType?: "JSONPatch";
  readonly patch?: string;
}

export const ADMITTED: AdmissionResponse = { allowed: true };

/** The apiserver truncates warnings past 4,096 characters in all, and one message may take a quarter of that. */
const MAX_MESSAGES = 4;

export function responseTo({ findings, crashes }: Judgement): AdmissionResponse {
  if (findings.length === 0 && crashes.length === 0) return ADMITTED;
  const messagesFor = (action: Action): string[] =>
    findings
      .filter((each) => each.action === action)
      .slice(0, MAX_MESSAGES)
      .map(admissionMessageOf);
  const denials = messagesFor("deny");
  const audited = messagesFor("audit");
  const ruleFailures = crashes.map(
    ({ rule }) => `${rule}: this rule failed, so it did not check this write. The guard's log says why.`,
  );
  const warnings = [...ruleFailures, ...messagesFor("warn")].slice(0, MAX_MESSAGES);
  return {
    allowed: denials.length === 0,
    status: denials.length > 0 ? { code: 403, reason: "Forbidden", message: denials.join(" Also: ") } : undefined,
    warnings: warnings.length > 0 ? warnings : undefined,
    auditAnnotations: audited.length > 0 ? { findings: audited.join(" Also: ") } : undefined,
  };
}

/** As a PodDisruptionBudget refuses an eviction. `kubectl drain` and autoscalers retry on 429, and give up on 403. */
export function asRetryable(response: AdmissionResponse): AdmissionResponse {
  const { status } = response;
  return status ? { ...response, status: { ...status, code: 429, reason: "TooManyRequests" } } : response;
}

export function isSelfTest({ subject, ref, via }: Write): boolean {
  return subject === "Service" && via === "dry-run" && ref.name === SELF_TEST;
}

/** The warning that tells the self-test that the apiserver called this route. */
export function selfTestAnswer(route: "validate" | "mutate"): string {
  return `kube-reachguard self-test: /${route} answered`;
}

export function admissionReviewOf(uid: string, response: AdmissionResponse): object {
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: { uid, ...response } };
}
