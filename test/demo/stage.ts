import type { Cluster, Result } from "../cluster/index.ts";
import { MAIN } from "../e2e/guard.ts";

const colour = process.stdout.isTTY && !process.env.NO_COLOR;
const styled = (code: number, text: string): string => (colour ? `\x1b[${code}m${text}\x1b[0m` : text);

export function heading(text: string): void {
  console.log(`\n${styled(1, text)}\n${"=".repeat(text.length)}`);
}

export function narrate(text: string): void {
  console.log(`\n${styled(2, `# ${text}`)}`);
}

/** Prints a command and its real output. A demo that shows something other than it says is a failure. */
export function show(command: string, { code, stdout, stderr }: Result, expected: "succeeds" | "fails"): string {
  const output = `${stderr}${stdout}`.trimEnd();
  console.log(`${styled(36, `$ ${command}`)}\n${output}`);
  if ((code === 0) !== (expected === "succeeds"))
    throw new Error(`the demo expects that this ${expected}, but it exited ${code}`);
  return output;
}

export async function create(cluster: Cluster, object: object, expected: "succeeds" | "fails"): Promise<string> {
  const args = ["create", "-f", "-"];
  return show(`kubectl ${args.join(" ")}`, await cluster.kubectl(args, { input: JSON.stringify(object) }), expected);
}

export async function reachguard(cluster: Cluster, args: string[], expected: "succeeds" | "fails"): Promise<void> {
  show(`reachguard ${args.join(" ")}`, await cluster.run("node", [MAIN, ...args]), expected);
}

export async function why(cluster: Cluster, error: string, expected: "succeeds" | "fails"): Promise<void> {
  show(`reachguard why '${error}'`, await cluster.run("node", [MAIN, "why", error]), expected);
}

/** A ConfigMap whose creation calls the webhook that `hook(name)` registers. */
export function widgetFor(name: string): object {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "widget", labels: { hook: name } } };
}
