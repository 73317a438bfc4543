// Where cores are few, a review goes before all other work of the process. Only on Linux is a priority a thread's own.
import { readdirSync } from "node:fs";
import { constants, getPriority, setPriority } from "node:os";

function lower(threads: () => readonly number[]): void {
  if (process.platform !== "linux") return;
  try {
    for (const id of threads()) setPriority(id, Math.max(getPriority(id), constants.priority.PRIORITY_BELOW_NORMAL));
  } catch {
    // A sandbox may forbid it, and the threads work all the same.
  }
}

export function lowerThisThread(): void {
  lower(() => [0]);
}

/** V8 marks garbage on four threads however few the cores, which on one would leave reviews a fifth of it. */
export function lowerHelperThreads(): void {
  lower(() =>
    readdirSync("/proc/self/task")
      .map(Number)
      .filter((id) => id !== process.pid),
  );
}
