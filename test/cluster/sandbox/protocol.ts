// The messages between the calling process and the holder. A reply carries the id of its order.

export interface SpawnOrder {
  type: "spawn";
  id: number;
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  cwd: string;
  input?: string;
  /** Output goes to this file, and is not sent back. */
  logFile?: string;
}

export type Order =
  | SpawnOrder
  | { type: "kill"; id: number; signal: NodeJS.Signals }
  | { type: "connect"; id: number; address: string; port: number };

export type Reply =
  | { type: "started"; id: number; pid: number }
  | { type: "stdout" | "stderr"; id: number; text: string }
  | { type: "exited"; id: number; code: number | null; signal: NodeJS.Signals | null }
  | { type: "connected"; id: number }
  | { type: "failed"; id: number; message: string };
