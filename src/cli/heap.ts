import { constants, type PerformanceEntry, PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both halves together. Less costs speed on Node.js 20. Later releases are fast enough with half, and need the room. */
const YOUNG_BYTES = (process.version.startsWith("v20.") ? 8 : 4) * 2 ** 20;

/** A full collection leaves 4 to 7 MB of holes in the old generation. As objects change, that grows to 20 MB in ten minutes. */
const MOST_HOLES = 9 * 2 ** 20;

function isFull(collection: PerformanceEntry & { readonly detail?: { readonly kind: number } }): boolean {
  return collection.detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR;
}

/**
 * On a machine with memory to spare, V8 lets the heap grow to four times what is live, and its young generation to
 * 32 MB or more. That doubles the guard's resident memory, on a control-plane node. Node.js takes the young
 * generation's limit only from the command line, so after each collection its growth is switched on or off instead.
 */
export function keepHeapSmall(): void {
  let growing = false;
  const setGrowth = (): void => setFlagsFromString(`--semi-space-growth-factor=${growing ? 2 : 1}`);
  setGrowth();
  // Each new thread sets the factor back to 2, for all threads.
  process.on("worker", (worker) => worker.once("online", setGrowth));
  setFlagsFromString("--heap-growing-percent=10");
  // This second optimising compiler holds some 8 MB, and reviews are no faster for it.
  setFlagsFromString("--no-maglev");
  new PerformanceObserver((collections) => {
    const spaces = getHeapSpaceStatistics();
    const [young, old] = ["new_space", "old_space"].map((name) => spaces.find(({ space_name }) => space_name === name));
    if (!young || !old) return;
    const hasRoom = young.space_size < YOUNG_BYTES * 0.75;
    if (growing !== hasRoom) {
      growing = hasRoom;
      setGrowth();
    }
    if (!collections.getEntries().some(isFull)) return;
    // Has the next full collection compact. It also drops compiled code and shrinks the young generation, so it is not left on.
    setFlagsFromString(`--${old.space_size - old.space_used_size > MOST_HOLES ? "" : "no-"}optimize-for-size`);
  }).observe({ entryTypes: ["gc"] });
}
