import { Command } from "commander";

export async function run(argv: readonly string[]): Promise<number> {
  await new Command("reachguard").parseAsync(argv);
  return 0;
}
