import type { Sourced } from "../cni/cni.ts";
import type { Objects } from "../kube/feed.ts";
import type { ObjectRef } from "../kube/metadata.ts";
import type { RangeSet } from "../net/range-set.ts";
import type { Cause, Hop } from "../snapshot/cause.ts";
import type { Unknown } from "../snapshot/fact.ts";
import type { Subject, Write } from "./write.ts";

export type RuleId =
  | "service-ip-unrouted"
  | "service-range-unrouted"
  | "service-range-strands"
  | "kubeadm-config-invalid"
  | "kubeadm-config-drift"
  | "pod-range-mismatch"
  | "range-overlap"
  | "pod-network-unreachable"
  | "webhook-unreachable"
  | "webhook-unverified"
  | "webhook-degraded"
  | "webhook-deadlock"
  | "webhook-certificate-expiring"
  | "webhook-backend-removed";

/** What a text report draws under a finding. It repeats the evidence, and adds nothing that JSON lacks. */
export type Figure =
  | { readonly kind: "ranges"; readonly rows: readonly (Sourced & { readonly label: string })[] }
  | { readonly kind: "path"; readonly from: string; readonly hops: readonly Hop[] };

/** What a rule finds. The policy turns it into a finding by giving it an action. */
export interface Problem {
  /** A suspicion never denies. */
  readonly proof: "proven" | "suspected";
  /** The most that any policy may do about it. `audit` is for a fault that stood before this write. */
  readonly ceiling?: "warn" | "audit";
  readonly cause?: Cause;
  /** What is wrong and why it matters, in whole sentences. */
  readonly message: string;
  /** The facts behind it, each with where it came from. No full stops. */
  readonly evidence: readonly string[];
  /** What to do now, as an instruction with a full stop. */
  readonly fix: string;
  /** What keeps it from coming back, where that differs. */
  readonly lastingFix?: string;
  readonly figure?: Figure;
  /** The object to name, where that is not the one written. */
  readonly object?: ObjectRef;
  /** What exemptions match, where that is not the object: a webhook's backend. */
  readonly exemptAs?: { readonly namespace?: string; readonly name: string };
  /** The field at fault, which gives a file's finding its line: `["spec", "clusterIP"]`. */
  readonly field?: readonly (string | number)[];
}

/** The policy's settings that rules read. */
export interface Settings {
  readonly routedServiceCIDRs?: RangeSet;
  readonly resolveKuryr: boolean;
  readonly allocation: "apiserver" | "routed";
  /** Milliseconds. */
  readonly startupGrace: number;
  /** `namespace/name:port`. */
  readonly probeBackends: readonly string[];
}

export interface Context {
  readonly cluster: Objects;
  readonly settings: Settings;
  /** Records something that the rule needed and could not know. */
  couldNotCheck(unknown: Unknown): void;
}

export interface Rule<S extends Subject = Subject> {
  readonly id: RuleId;
  readonly subjects: readonly S[];
  /** For `explain` and the rule reference. Whole sentences. */
  readonly about: { readonly finds: string; readonly why: string; readonly passes: string; readonly fix: string };
  check(write: Write<S>, context: Context): readonly Problem[];
}
