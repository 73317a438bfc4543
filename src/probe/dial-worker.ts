// The far side of `DialThread`. scripts/build.ts bundles it by itself.
import { parentPort } from "node:worker_threads";
import type { Dial } from "./dial.ts";
import { dialDirectly } from "./direct.ts";

parentPort?.on("message", async ([id, dial]: [number, Dial]) =>
  parentPort?.postMessage([id, await dialDirectly(dial)]),
);
