import { X509Certificate } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { covers, issue, namesOf } from "../../../../src/admission/certificates/issue.ts";
import { type KeyPair, problemWith, validityOf } from "../../../../src/admission/certificates/key-pair.ts";
import { advance, bundleOf, firstKeyring } from "../../../../src/admission/certificates/renewal.ts";

const DAY = 86_400_000;
const START = Date.parse("2030-01-01T00:00:00Z");
const spec = { names: ["127.0.0.1", "fd00::1", "guard.ns.svc"], lifetime: 90 * DAY };
const on = (day: number, settled = true) => ({ now: START + day * DAY, settled });

let current: KeyPair;
beforeAll(async () => {
  current = await issue(spec, START);
});

test("a certificate has its names and its lifetime, and is no CA", () => {
  expect(problemWith(current)).toBeUndefined();
  expect(spec.names.filter((name) => covers(current, name))).toEqual(spec.names);
  expect(covers(current, "other.ns.svc")).toBe(false);
  expect(validityOf(current)).toEqual({ from: START - 3_600_000, to: START + 90 * DAY });
  expect(new X509Certificate(current.cert).ca).toBe(false);
});

test("nothing is written in the first two thirds of its life", async () => {
  const keyring = { current };
  expect(await advance(keyring, spec, on(59))).toBe(keyring);
});

test("a renewal trusts, then serves, then forgets, and each step waits for the last to settle", async () => {
  const trusted = await advance({ current }, spec, on(61));
  expect(trusted.current).toBe(current);
  expect(bundleOf(trusted)).toBe(current.cert + trusted.next.cert);
  expect(await advance(trusted, spec, on(61, false))).toBe(trusted);

  const served = await advance(trusted, spec, on(61));
  expect(served).toEqual({ previous: current.cert, current: trusted.next });
  expect(bundleOf(served)).toBe(bundleOf(trusted));
  expect(await advance(served, spec, on(61, false))).toBe(served);

  expect(await advance(served, spec, on(61))).toEqual({ current: trusted.next });
});

test("a cluster that was off until both certificates expired gets a new one at once", async () => {
  const next = await issue(spec, START + DAY);
  const woken = await advance({ current, next }, spec, on(200, false));
  expect(validityOf(woken.current).to).toBe(START + 290 * DAY);
  expect(woken.next).toBeUndefined();
});

test("replicas that want different names agree on a certificate with all of them", async () => {
  const other = { ...spec, names: ["10.0.0.1"] };
  const widened = await advance({ current }, other, on(1, false));
  expect(namesOf(widened.current)).toEqual(["127.0.0.1", "FD00:0:0:0:0:0:0:1", "guard.ns.svc", "10.0.0.1"]);
  for (const wanted of [spec, other]) expect(await advance(widened, wanted, on(1, false))).toBe(widened);
});

test("a much shorter lifetime starts a renewal", async () => {
  const { next } = await advance({ current }, { ...spec, lifetime: DAY }, on(1));
  expect(validityOf(next).to).toBe(START + 2 * DAY);
});

test("an emptied Secret gets the served pair back, and a new key to follow it", async () => {
  const keyring = await firstKeyring(current, spec, START);
  expect(keyring.current).toBe(current);
  expect(keyring.next.key).not.toBe(current.key);
});
