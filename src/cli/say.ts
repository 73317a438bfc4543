import { AsyncLocalStorage } from "node:async_hooks";
import { escapeCiCommands } from "../report/terminal.ts";
import { oneLine } from "../util/text/printable.ts";

const MAX_MESSAGE_LENGTH = 2000;

type Listener = (message: string) => void;
const listeners = new AsyncLocalStorage<Listener | undefined>();

/** Runs `work`, and gives all that it says to the listener, or with none, to standard error. */
export function divertSaying<T>(listener: Listener | undefined, work: () => T): T {
  return listeners.run(listener, work);
}

/** Prints one line to standard error. Standard output is reserved for the report. */
export function say(message: string): void {
  const listener = listeners.getStore();
  if (listener) listener(message);
  else process.stderr.write(`reachguard: ${escapeCiCommands(oneLine(message, MAX_MESSAGE_LENGTH))}\n`);
}
