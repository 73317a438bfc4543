import { connect, listAll } from "../client/list-cluster.ts";
import { RESOURCES } from "../engine/resources.ts";
import { save } from "../engine/snapshot.ts";
import { loadPolicy } from "../files/policy-file.ts";
import { replaceFile } from "../files/read.ts";
import { WHAT_IF_RESOURCES } from "../kube/what-if-resources.ts";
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
  const cluster = await listAll(api, [], WHAT_IF_RESOURCES);
  await addOutsideFacts(cluster, policy, options.routes);
  for (const syncError of new Set(RESOURCES.flatMap((resource) => cluster.syncError(resource) ?? [])))
    say(`left out: ${syncError}`);
  const text = save(cluster, api.now());
  if (options.file === undefined || options.file === "-") process.stdout.write(text);
  else replaceFile(options.file, text);
  return 0;
}
