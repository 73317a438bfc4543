import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Both halves together. Below this a review's garbage is collected so often that it costs speed. */
const YOUNG_BYTES = 8 * 2 ** 20;

/**
 * On a machine with memory to spare, V8 lets the heap grow to four times what is live, and its young generation to
 * 32 MB or more. That doubles the guard's resident memory, on a control-plane node. Node.js takes the young
 * generation's limit only from the command line, so its growth is switched off instead, and on again if V8 shrinks it.
 */
export function keepHeapSmall(): void {
  setFlagsFromString("--heap-growing-percent=30");
  const steer = (): void => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space")?.space_size ?? 0;
    setFlagsFromString(`--semi-space-growth-factor=${young < YOUNG_BYTES ? 2 : 1}`);
  };
  steer();
  setInterval(steer, 100).unref();
}
