import type { Caller } from "../calls/caller.ts";
import type { RegisteredCaller } from "../calls/registered-callers.ts";
import type { Cause } from "../evidence/causes.ts";
import type { PathFigure } from "../health/fault.ts";
import type { Impact } from "../health/health.ts";
import type { World } from "../health/world.ts";
import type { ObjectRef } from "../kube/metadata.ts";
import type { Sourced } from "../network/cni/cni.ts";
import type { Unknown } from "../util/fact.ts";
import type { Subject, Write } from "./write.ts";

export type Action = "deny" | "warn" | "audit";

/** What a text report draws under a finding. It repeats the evidence, and adds nothing that JSON lacks. */
export type Figure =
  { readonly kind: "ranges"; readonly rows: readonly (Sourced & { readonly label: string })[] } | PathFigure;

/** What a rule finds. The policy turns it into a finding by giving it an action. */
export interface Problem {
  /** A suspicion never denies. */
  readonly proof: "proven" | "suspected";
  /** The most that any policy may do about it. `audit` is for a fault that existed before this write. */
  readonly ceiling?: "warn" | "audit";
  /** There is nothing to warn of: it is reported only where the policy sets the rule to deny. */
  readonly onlyIfStrict?: boolean;
  /** Set if the write brings this fault to a call that was there before. */
  readonly isNew?: boolean;
  readonly cause?: Cause;
  /** Set on a fault of a webhook, conversion or APIService. No policy changes it. */
  readonly impact?: Impact;
  /** The entries of the object that share this fault, the most affected first. */
  readonly callers?: readonly Caller[];
  /** What is wrong and why it matters, in whole sentences. */
  readonly message: string;
  /** The facts behind it, each with where it came from. No full stops. */
  readonly evidence: readonly string[];
  /** What to do now, as an instruction with a full stop. */
  readonly fix: string;
  /** Carries out the fix, where that takes several lines. */
  readonly command?: string | undefined;
  /** What keeps it from coming back, where that differs. */
  readonly lastingFix?: string;
  readonly figure?: Figure | undefined;
  /** The object to name, where that is not the one written. */
  readonly object?: ObjectRef;
  /** What exemptions match, where that is not the object: a webhook's backend. */
  readonly exemptAs?: { readonly namespace?: string; readonly name: string };
  /** The field at fault, which gives a file's finding its line: `["spec", "clusterIP"]`. */
  readonly field?: readonly (string | number)[];
}

/** What becomes of a Service that names no address, where the apiserver could pick an unrouted one for it. */
export type Fate = "steered" | "refused" | "admitted";

/** A caller, as one write or the audit presents it. */
export interface Call extends RegisteredCaller {
  /** Whether the write starts the call, or makes it fail closed. The gate's `added` says the same in CEL. */
  readonly introduced: boolean;
  readonly via: Write["via"];
  /** The same entry before the write. */
  readonly old?: Caller | undefined;
}

export interface CallContext extends World {
  /** Records something that the rule needed and could not know. */
  couldNotCheck(unknown: Unknown): void;
}

export interface Context extends CallContext {
  fateOfUnaddressed(): Fate;
}

export interface Rule<S extends Subject = Subject, Id extends string = string> {
  readonly id: Id;
  /** What the rule does under the `baseline` bundles, and under `strict` too unless `strictAction` differs. */
  readonly action: Action;
  readonly strictAction?: Action;
  /** The first bundle version that gives the rule its full action. In earlier versions it warns at most. */
  readonly since: number;
  /** Its place in a report, lowest first. A root cause ranks before its symptoms. */
  readonly rank: number;
  /** Set on a webhook rule whose verdict depends on the backend alone, so that the gate can enforce it. */
  readonly gated?: true;
  readonly subjects: readonly S[];
  /** For `explain` and the rule reference. Whole sentences. */
  readonly about: { readonly finds: string; readonly why: string; readonly passes: string; readonly fix: string };
  check(write: Write<S>, context: Context): readonly Problem[];
  /** Set on a rule that judges calls, so that the gate and `why` can ask about some without a write. */
  checkCalls?(calls: readonly Call[], context: CallContext): readonly Problem[];
}

/** Infers the type of `write` from `subjects`, and keeps `id` a literal type for `RuleId`. */
export function defineRule<S extends Subject, const Id extends string>(rule: Rule<S, Id>): Rule<S, Id> {
  return rule;
}
