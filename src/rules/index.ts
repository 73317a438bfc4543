import type { Rule } from "./rule.ts";

/** Every rule, root causes first: reports keep this order. */
export const RULES: readonly Rule[] = [];
