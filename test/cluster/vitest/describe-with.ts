import { describe } from "vitest";
import { type Need, unmet } from "../needs.ts";

/** A `describe` that is skipped, with the reason in its name, on a machine that cannot meet its needs. */
export function describeWith(needs: Need[], name: string, body: () => void): void {
  const reason = unmet(needs);
  if (reason) describe.skip(`${name} [skipped: ${reason}]`, body);
  else describe(name, body);
}
