// Runs inside the namespaces and keeps them alive. It starts programs and opens sockets for the calling process,
// and ends when the channel to that process closes, which the kernel sees to however the caller dies.
import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { connect, type Socket } from "node:net";
import type { Order, Reply, SpawnOrder } from "./protocol.ts";

const children = new Map<number, ChildProcess>();

function reply(message: Reply, socket?: Socket): void {
  // A reply fails only when the caller is gone, which "disconnect" handles.
  process.send?.(message, socket, {}, () => {});
}

function start({ id, program, args, env, cwd, input, logFile }: SpawnOrder): void {
  const output = logFile ? openSync(logFile, "a") : "pipe";
  const child = spawn(program, args, { env, cwd, stdio: ["pipe", output, output] });
  if (output !== "pipe") closeSync(output);
  children.set(id, child);
  for (const type of ["stdout", "stderr"] as const) {
    child[type]?.setEncoding("utf8").on("data", (text: string) => reply({ type, id, text }));
  }
  // A program may exit without reading its input.
  child.stdin?.on("error", () => {}).end(input);
  if (child.pid) reply({ type: "started", id, pid: child.pid });
  child.on("error", ({ message }) => reply({ type: "failed", id, message }));
  child.on("close", (code, signal) => {
    children.delete(id);
    reply({ type: "exited", id, code, signal });
  });
}

/** A socket stays in the network where it was opened, so the caller gets the descriptor itself and no relay is needed. */
function dial(id: number, address: string, port: number): void {
  // Paused, or this process could read bytes that are the caller's.
  const socket = connect(port, address).pause();
  socket.on("connect", () => reply({ type: "connected", id }, socket));
  socket.on("error", ({ message }) => reply({ type: "failed", id, message }));
}

process.on("message", (order: Order) => {
  try {
    if (order.type === "spawn") start(order);
    else if (order.type === "kill") children.get(order.id)?.kill(order.signal);
    else dial(order.id, order.address, order.port);
  } catch (error) {
    reply({ type: "failed", id: order.id, message: String(error) });
  }
});

// The holder leads a process group of its own. Ending the group is what clears up where there is no PID namespace.
const endAll = () => process.kill(0, "SIGKILL");
process.on("disconnect", endAll).on("exit", endAll);
if (!process.connected) endAll();
