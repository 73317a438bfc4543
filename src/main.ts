#!/usr/bin/env node
import { run } from "./cli/program.ts";
import { say } from "./cli/say.ts";

// A reader that has seen enough, such as `head`, changes no verdict. Any other lost output is a failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return;
  say(`cannot write to standard output: ${error.message}`);
  process.exit(2);
});
process.stderr.on("error", () => {});

// Not process.exit, which would cut short what is still on its way down a pipe.
process.exitCode = await run(process.argv);
