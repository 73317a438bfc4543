import { expect, test } from "vitest";
import { probeResults } from "../../../../src/evidence/probe-results.ts";
import { ProbeSchedule } from "../../../../src/probe/schedule/probe-schedule.ts";

const HEALTHY = probeResults.read({ state: "reachable", basis: "b" });
const DENIED = probeResults.read({ state: "unreachable", cause: "pod-network", proven: true, basis: "b" });
const WORKS = { signature: "works", callFails: false, endpointFails: false, backendRejects: false };
const FAILS = { ...WORKS, signature: "fails", callFails: true };
const START = 1_000_000;

/** The seconds at which the apiserver is asked, over a quarter of an hour in which nothing changes. */
function askedAt(found, { onControlPlane = false, direct = WORKS, adopted = undefined, speculative = false } = {}) {
  const schedule = new ProbeSchedule(adopted);
  const asked = [];
  let probeResult = adopted;
  let nextCheckAt = 0;
  let until = Number.POSITIVE_INFINITY;
  for (let second = 0; second < 900; second++) {
    const now = START + second * 1000;
    expect(until).toBeGreaterThan(now);
    if (now < nextCheckAt) continue;
    schedule.update("b", speculative);
    if (schedule.isDirectProbeDue(now)) schedule.noteDirectProbe(now, direct, probeResult, 8000);
    const due = schedule.probeDue(now, probeResult);
    if (due) schedule.begin(now, due !== "confirm");
    nextCheckAt = schedule.nextCheckAt(probeResult);
    if (!due) continue;
    asked.push(second);
    [probeResult, until, schedule.probing] = [found, schedule.end(now, found, onControlPlane), false];
  }
  return asked;
}

test("a healthy backend is asked about once, and not at all if an earlier leader has", () => {
  expect(askedAt(HEALTHY)).toEqual([0]);
  expect(askedAt(HEALTHY, { adopted: HEALTHY })).toEqual([]);
  expect(askedAt(HEALTHY, { adopted: { ...HEALTHY, basis: "older" } })).toEqual([0]);
});

test("a denial that only the apiserver can see end is looked at again, backing off to a minute", () => {
  expect(askedAt(DENIED).slice(0, 7)).toEqual([0, 5, 15, 35, 75, 135, 195]);
  expect(askedAt(DENIED, { direct: FAILS })).toEqual(askedAt(DENIED));
});

test("one that direct probes watch costs a request every ten minutes", () => {
  expect(askedAt(DENIED, { onControlPlane: true, direct: FAILS })).toEqual([0, 600]);
  // Direct probes find silence where the result says that the backend refuses, so they do not watch that.
  expect(askedAt({ ...DENIED, cause: "connection-refused" }, { onControlPlane: true, direct: FAILS })[1]).toBe(5);
});

test("a change in what direct probes find has the apiserver asked at once", () => {
  const schedule = new ProbeSchedule(HEALTHY);
  schedule.update("b", false);
  schedule.noteDirectProbe(START, WORKS, HEALTHY, 8000);
  expect(schedule.probeDue(START, HEALTHY)).toBeUndefined();
  schedule.noteDirectProbe(START, FAILS, HEALTHY, 8000);
  expect(schedule.probeDue(START, HEALTHY)).toBe("full");
});

test("an ordinary HTTPS Service that only looks like a webhook is asked about once", () => {
  const misnamed = probeResults.read({ state: "reachable", certificates: [{ cause: "certificate-name" }] });
  expect(askedAt(misnamed, { speculative: true })).toEqual([0]);
  expect(askedAt(misnamed).length).toBeGreaterThan(5);
  expect(askedAt(DENIED, { speculative: true, onControlPlane: true, direct: FAILS })).toEqual([0]);
});

test("a fault that comes back before any direct probe has seen the repair is probed in full again", () => {
  const schedule = new ProbeSchedule(HEALTHY);
  schedule.update("b", false);
  schedule.noteDirectProbe(START, FAILS, DENIED, 8000);
  schedule.end(START, DENIED, true);
  schedule.end(START, HEALTHY, true);
  schedule.noteDirectProbe(START, FAILS, HEALTHY, 8000);
  expect(schedule.probeDue(START, HEALTHY)).toBe("full");

  // If the apiserver still gets through, only the direct probes' own path is broken, and it is not asked over and over.
  schedule.begin(START, true);
  schedule.end(START, HEALTHY, true);
  schedule.probing = false;
  schedule.noteDirectProbe(START + 8000, FAILS, HEALTHY, 8000);
  expect(schedule.probeDue(START + 8000, HEALTHY)).toBeUndefined();
});
