import { FEEDS } from "../snapshot/feeds.ts";
import { save } from "../snapshot/saved.ts";
import { replaceFile } from "../sources/files.ts";
import { connect, listAll } from "../sources/live.ts";
import { loadPolicy } from "../sources/policy-file.ts";
import type { CommonOptions } from "./options.ts";
import { addOutsideFacts } from "./outside-facts.ts";
import { say } from "./say.ts";

interface SnapshotOptions extends CommonOptions {
  readonly file?: string;
  readonly routes?: string;
}

export async function snapshot(options: SnapshotOptions): Promise<number> {
  const { policy } = await loadPolicy(options.policy);
  const api = await connect(options);
  const cluster = await listAll(api);
  await addOutsideFacts(cluster, policy, options.routes);
  for (const gap of new Set(FEEDS.flatMap((feed) => cluster.gap(feed) ?? []))) say(`left out: ${gap}`);
  const text = save(cluster, api.now());
  if (options.file === undefined || options.file === "-") process.stdout.write(text);
  else replaceFile(options.file, text);
  return 0;
}
