import type { Objects } from "../kube/feed.ts";
import type { Policy } from "../policy/policy.ts";

/** What every verdict is judged against. */
export interface Scene {
  readonly cluster: Objects;
  readonly policy: Policy;
  readonly now: number;
}
