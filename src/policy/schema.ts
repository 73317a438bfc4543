import type { Settings } from "../health/world.ts";
import { API_VERSION } from "../kube/names.ts";
import { RULE_IDS, type RuleId } from "../rules/index.ts";
import type { Action } from "../rules/rule.ts";
import { BUNDLES } from "./bundles.ts";
import type { Mode } from "./policy.ts";

/** A GuardPolicy file that has passed the schema. A field that is written with no value is null, and counts as absent. */
export interface PolicyFile {
  readonly extends?: string | null;
  readonly mode?: Mode | null;
  readonly rules?: Partial<Record<RuleId, Action | "off" | false>> | null;
  readonly network?: { readonly routedServiceCIDRs?: string[] | null; readonly resolveKuryr?: boolean | null } | null;
  readonly allocation?: Settings["allocation"] | null;
  readonly probe?: {
    readonly startupGrace?: string | null;
    readonly backends?: string[] | null;
    readonly required?: boolean | null;
  } | null;
  readonly exemptions?: readonly WrittenExemption[] | null;
}

export interface WrittenExemption {
  readonly rules: readonly RuleId[];
  readonly namespaces?: readonly string[];
  readonly names?: readonly string[];
  readonly reason: string;
  readonly expires?: string;
}

function mapping(description: string, properties: object): object {
  return { description, type: ["object", "null"], additionalProperties: false, properties };
}

function listOf(description: string, items: object): object {
  return { description, type: ["array", "null"], items };
}

function patterns(description: string): object {
  const items = { type: "string", pattern: "^[\\w.:*-]{1,253}$", title: "a name, in which * stands for any text" };
  return { description, type: "array", minItems: 1, items, default: ["*"] };
}

const exemption = {
  type: "object",
  additionalProperties: false,
  required: ["rules", "reason"],
  properties: {
    rules: { description: "The rules that it lifts.", type: "array", minItems: 1, items: { enum: RULE_IDS } },
    namespaces: patterns("The namespaces that it covers. For a webhook, its backend's."),
    names: patterns("The names that it covers. For a webhook, its backend's."),
    reason: {
      description: "Why. Every exempted finding repeats it.",
      type: "string",
      pattern: "\\S",
      title: "a reason",
    },
    expires: { description: "Its last day in UTC (2027-06-30), or its end (2027-06-30T12:00:00Z).", type: "string" },
  },
};

/** YAML 1.1, and so kubectl and Helm, read a bare `off` as false. */
const action = { enum: ["deny", "warn", "audit", "off", false] };

/** Published for editors as schema/guard-policy.schema.json. A `title` says in words what a `pattern` wants. */
export const POLICY_SCHEMA = {
  $schema: "http://json-schema.org/draft-07/schema#",
  title: "GuardPolicy",
  description: "What kube-reachguard denies, warns of and records.",
  type: "object",
  additionalProperties: false,
  properties: {
    apiVersion: { enum: [API_VERSION] },
    kind: { enum: ["GuardPolicy"] },
    metadata: { description: "Free for your own use.", type: ["object", "null"] },
    extends: {
      description: "A bundle, or the path of another policy file, relative to this one.",
      type: ["string", "null"],
      minLength: 1,
      default: "baseline@1",
      examples: [...BUNDLES.keys()],
    },
    mode: { description: "A ceiling on every rule's action.", enum: ["enforce", "warn", "audit", null] },
    rules: mapping("The most that each rule may do.", Object.fromEntries(RULE_IDS.map((id) => [id, action]))),
    network: mapping("What the guard should take as given about the network.", {
      routedServiceCIDRs: listOf("The Service ranges that the CNI routes. Replaces discovery.", { type: "string" }),
      resolveKuryr: { description: "Ask Neutron, with the credentials in kuryr.conf.", type: ["boolean", "null"] },
    }),
    allocation: {
      description:
        "Who picks the address of a Service that names none: the guard while it enforces (`auto`), the guard in every mode (`routed`), or the apiserver, whose unrouted picks are refused.",
      enum: ["auto", "routed", "apiserver", null],
    },
    probe: mapping("How backends are probed.", {
      startupGrace: {
        description: "How long a backend may stay without a working pod before that is proof of a fault.",
        type: ["string", "null"],
        pattern: "^(\\d+(\\.\\d+)?(ms|s|m|h))+$",
        title: "a duration such as 90s, 5m or 1h30m",
      },
      backends: listOf("Services to probe before any webhook names them.", {
        type: "string",
        pattern: "^[a-z0-9]([a-z0-9-]*[a-z0-9])?/[a-z0-9]([a-z0-9-]*[a-z0-9])?:[1-9]\\d{0,4}$",
        title: "namespace/name:port",
      }),
      required: {
        description:
          "Only a probe verifies a backend. If false, it is enough that its pods will run on reachable nodes.",
        type: ["boolean", "null"],
      },
    }),
    exemptions: listOf("Findings to record without denying or warning. Added to those of `extends`.", exemption),
  },
};
