import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually } from "../../cluster/eventually.ts";
import { cached, cacheFolder } from "../../cluster/programs/cache.ts";
import { scratch } from "./scratch.ts";

test("runs that fill one key at once all get the same whole folder, and the rest is removed", async () => {
  scratch();
  let filling = 0;
  const fill = async (folder) => {
    filling += 1;
    await eventually(() => filling === 3, { interval: 1 });
    writeFileSync(join(folder, "made-in"), folder);
  };
  const [first, ...others] = await Promise.all([1, 2, 3].map(() => cached("key", fill)));
  expect(others).toEqual([first, first]);
  expect(readFileSync(join(first, "made-in"), "utf8")).toBe(first);
  expect(readdirSync(cacheFolder())).toHaveLength(2);
});

test("a failure is not cached", async () => {
  scratch();
  await expect(cached("key", () => Promise.reject(new Error("disk full")))).rejects.toThrow("disk full");
  const folder = await cached("key", async (target) => writeFileSync(join(target, "done"), ""));
  expect(readdirSync(folder)).toEqual(["done"]);
});
