import { expect, test } from "vitest";
import { eventually } from "../../cluster/eventually.ts";

test("waits through errors and false, and gives the first other result", async () => {
  const attempts = [() => Promise.reject(new Error("not yet")), () => false, () => 0];
  expect(await eventually(() => attempts.shift()(), { interval: 1 })).toBe(0);
});

test("fails at the deadline with the last error, or with the condition that stayed false", async () => {
  const soon = { timeout: 20, interval: 1 };
  await expect(eventually(() => Promise.reject(new Error("never")), soon)).rejects.toThrow("never");
  await expect(eventually(() => false, soon)).rejects.toThrow("still false after 20 ms: () => false");
});
