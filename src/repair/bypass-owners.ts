import { DEFAULT_TIMEOUT_SECONDS } from "../calls/matching.ts";

// Helm 4 and server-side apply refuse to change a field that another manager owns, so a bypass must own nothing.

export const BYPASS_MANAGER = "reachguard-bypass";

export interface ManagedFields {
  readonly manager?: string;
  readonly operation?: string;
  readonly fieldsV1?: { readonly "f:webhooks"?: Readonly<Record<string, Readonly<Record<string, unknown>>>> };
}

function keyOf(webhook: string): string {
  return `k:${JSON.stringify({ name: webhook })}`;
}

export function managersOf(all: readonly ManagedFields[] = [], webhook: string, field: string): ManagedFields[] {
  return all.filter(({ fieldsV1 }) => fieldsV1?.["f:webhooks"]?.[keyOf(webhook)]?.[`f:${field}`]);
}

/** Whether the entry's manifest leaves its timeout to the default. */
export function hasUnownedTimeout(
  all: readonly ManagedFields[] | undefined,
  { name, timeoutSeconds }: { readonly name: string; readonly timeoutSeconds: number },
): boolean {
  return timeoutSeconds === DEFAULT_TIMEOUT_SECONDS && managersOf(all, name, "timeoutSeconds").length === 0;
}

/**
 * The managers without the bypass. An apply that puts `Fail` back would leave the short timeout of each `defaulted`
 * entry in place. So that field goes to the entry's applier, whose next apply then resets it.
 */
export function withoutBypass(all: readonly ManagedFields[], defaulted: readonly string[]): ManagedFields[] {
  const applierOf = (webhook: string): ManagedFields | undefined =>
    managersOf(all, webhook, "rules").find(({ operation }) => operation === "Apply");
  return all
    .filter(({ manager }) => manager !== BYPASS_MANAGER)
    .map((each) => {
      const keys = defaulted.filter((webhook) => applierOf(webhook) === each).map(keyOf);
      if (keys.length === 0) return each;
      const owned = each.fieldsV1?.["f:webhooks"];
      const added = Object.fromEntries(keys.map((key) => [key, { ...owned?.[key], "f:timeoutSeconds": {} }]));
      return { ...each, fieldsV1: { ...each.fieldsV1, "f:webhooks": { ...owned, ...added } } };
    });
}
