import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

/** A folder for one test, which also holds that test's cache. */
export function scratch(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "reachguard-unit-")));
  vi.stubEnv("XDG_CACHE_HOME", join(folder, "cache"));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  return folder;
}

/** Fills a folder with stand-ins for the control plane's programs, which only tell their version. */
export function writePrograms(folder: string, version: string, names = ["kube-apiserver", "etcd", "kubectl"]): string {
  mkdirSync(folder, { recursive: true });
  for (const name of names)
    writeFileSync(join(folder, name), `#!/bin/sh\necho Kubernetes v${version}\n`, { mode: 0o755 });
  return folder;
}
