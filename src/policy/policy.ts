import type { Settings } from "../health/world.ts";
import type { RuleId } from "../rules/index.ts";
import type { Action } from "../rules/rule.ts";

export type Mode = "enforce" | "warn" | "audit";

export interface Exemption {
  readonly rules: readonly RuleId[];
  /** Patterns in which `*` stands for any text. */
  readonly namespaces: readonly string[];
  readonly names: readonly string[];
  readonly reason: string;
  /** The first moment at which it no longer holds, in milliseconds since the epoch. */
  readonly expires?: number;
}

/** A GuardPolicy with its `extends` resolved and every default filled in. */
export interface Policy {
  readonly mode: Mode;
  readonly rules: Readonly<Record<RuleId, Action | "off">>;
  readonly settings: Settings;
  readonly exemptions: readonly Exemption[];
}

/** Reads the time only for one that expires, since a gate entry that reads the time is judged again every second. */
export function exemptionsInForce(policy: Policy, rule: RuleId, now: () => number): Exemption[] {
  return policy.exemptions.filter(({ rules, expires }) => rules.includes(rule) && (!expires || now() < expires));
}

/** A regular expression, valid in JavaScript and in CEL, for the `namespace/name` pairs that the exemption covers. */
export function patternOf({ namespaces, names }: Exemption): string {
  const anyOf = (globs: readonly string[]): string =>
    globs.map((glob) => glob.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replace(/\*+/g, "[^/]*")).join("|");
  return `^(${anyOf(namespaces)})/(${anyOf(names)})$`;
}

export function covers(exemption: Exemption, { namespace = "", name }: { namespace?: string; name: string }): boolean {
  return new RegExp(patternOf(exemption)).test(`${namespace}/${name}`);
}
