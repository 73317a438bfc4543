import { pino } from "pino";
import { expect, test } from "vitest";
import { rememberDeletions } from "../../../src/admission/deletions.ts";
import { LiveState } from "../../../src/client/live-state.ts";
import { PolicyReloader } from "../../../src/files/policy-reloader.ts";
import { deletedServices } from "../../../src/kube/deleted-services.ts";
import { services } from "../../../src/kube/services.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { MISMATCHED, service } from "../../ranges/objects.ts";
import { actions, clusterOf, judged } from "../../ranges/world.ts";

const MINUTE = 60_000;

test("only the same name may come back, with any address, for ten minutes", () => {
  const cache = clusterOf(MISMATCHED, service("a/old", "10.108.0.9"), service("a/later", "10.108.0.10"));
  const policies = new PolicyReloader(undefined, { policy: BASELINE, files: [] });
  let now = 0;
  rememberDeletions(new LiveState(cache, policies, pino({ enabled: false }), () => now), new AbortController().signal);
  cache.remove(services, "a/old");

  const action = (key, address, at) => actions(judged(service(key, address), cache, { at }))[0].split(" ")[0];
  expect(action("a/old", "10.108.0.9", 9 * MINUTE)).toBe("warn");
  expect(action("a/old", "10.108.0.9", 11 * MINUTE)).toBe("deny");
  expect(action("a/old", "10.108.0.11", MINUTE)).toBe("warn");
  expect(action("a/other", "10.108.0.9", MINUTE)).toBe("deny");

  now = 11 * MINUTE;
  cache.remove(services, "a/later");
  expect(cache.list(deletedServices)).toMatchObject([{ metadata: { name: "later" } }]);
});
