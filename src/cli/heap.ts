import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both halves together. Below this a review's garbage is collected so often that it costs speed. */
const YOUNG_BYTES = 8 * 2 ** 20;

/**
 * On a machine with memory to spare, V8 lets the heap grow to four times what is live, and its young generation to
 * 32 MB or more. That doubles the guard's resident memory, on a control-plane node. Node.js takes the young
 * generation's limit only from the command line, so after each collection its growth is switched on or off instead.
 */
export function keepHeapSmall(): void {
  let growing: boolean | undefined;
  const letGrow = (wanted: boolean): void => {
    if (wanted !== growing) setFlagsFromString(`--semi-space-growth-factor=${wanted ? 2 : 1}`);
    growing = wanted;
  };
  setFlagsFromString("--heap-growing-percent=25");
  // So that V8 compacts. Objects that change leave holes, which grew to 20 MB in ten minutes.
  setFlagsFromString("--optimize-for-size");
  letGrow(false);
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space");
    letGrow(young !== undefined && young.space_size < YOUNG_BYTES * 0.75);
  }).observe({ entryTypes: ["gc"] });
}
