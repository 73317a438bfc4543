import { execFileSync } from "node:child_process";

/** Tests run the command that users get, so dist/ must match the source. */
export function setup(): void {
  execFileSync("npm", ["run", "--silent", "build"], { stdio: "inherit" });
}
