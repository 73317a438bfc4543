import { expect, test } from "vitest";
import { parseCounters } from "../../../src/evidence/counters.ts";
import { attemptAt } from "../../../src/probe/attempt.ts";
import { AddressBudget } from "../../../src/probe/canary/address-budget.ts";
import { canarySources } from "../../../src/probe/sources.ts";
import { listedCluster } from "../state.ts";

const addressesOn = (host, count) => Array.from({ length: count }, (_, index) => `${host}:${index + 1}`);

let lastHost = 0;

/** How many of a thousand new addresses the apiserver may connect to. */
function room(budget, purpose, apiserver = "cp") {
  const wanted = addressesOn(`10.245.0.${++lastHost}`, 1000);
  return wanted.filter((address) => budget.take(apiserver, address, purpose)).length;
}

test("each kind of probe leaves room for the more important ones, and a known address costs nothing", () => {
  const budget = new AddressBudget();
  budget.take("cp", "10.244.1.3:1", "named");
  expect(["largeLikely", "speculative", "named"].map((purpose) => room(budget, purpose))).toEqual([149, 150, 300]);
  expect(budget.take("cp", "10.244.1.3:1", "largeLikely")).toBe(true);
  expect(room(budget, "named", "cp2")).toBe(600);
});

test("the count is the apiserver's own: a new leader inherits it, and only a restart ends it", async () => {
  const reading = (started, hosts) =>
    parseCounters([
      `process_start_time_seconds ${started}`,
      ...hosts.map((host) => `rest_client_requests_total{code="<error>",host="${host}",method="POST"} 1`),
    ]);
  const budget = new AddressBudget();
  budget.noteCounters("cp", await reading(1, [...addressesOn("10.244.9.9", 589), "[fd00::9]:443", "a.b.svc:443"]));
  expect(room(budget, "named")).toBe(10);
  budget.noteShortage("cp", "named");
  budget.noteCounters("cp", await reading(1, []));
  expect([room(budget, "speculative"), budget.shortage]).toEqual([0, "named"]);
  budget.noteCounters("cp", await reading(2, ["10.244.9.9:1"]));
  expect([room(budget, "speculative"), budget.shortage]).toEqual([299, undefined]);
});

test("past the limit a backend's own URL is still called, and the shortage shows for 15 minutes", async () => {
  let now = 0;
  const addresses = new AddressBudget(() => now);
  const canary = { addresses, connect: async () => ({ result: "refused" }) };
  const [source] = canarySources(listedCluster(), canary, [{ name: "cp", api: {} }]);
  room(addresses, "named");
  const attempt = attemptAt("10.244.7.7", 8443, 1);
  expect((await source.connect({ ...attempt, diagnostic: undefined })).result).toBe("refused");
  expect(addresses.shortage).toBeUndefined();
  expect((await source.connect(attempt)).result).toBe("unknown");
  expect(addresses.shortage).toBe("named");
  now += 15 * 60_000;
  expect(addresses.shortage).toBeUndefined();
});
