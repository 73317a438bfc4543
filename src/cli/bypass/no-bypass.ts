import { saveAndDeleteCommand, saveCommand } from "../../calls/leftovers.ts";
import { nameOfCaller, type RegisteredCaller } from "../../calls/registered-callers.ts";
import { pathTo } from "../../client/discovery.ts";
import { customResourceDefinitions } from "../../kube/webhooks.ts";
import type { Section, Step } from "../../report/blocks.ts";
import { stepsWithFlags } from "../../report/commands.ts";
import { OF_API_SERVICE, OF_CONVERSION } from "../../report/way-out.ts";
import { anything, fields, list, text } from "../../util/decode.ts";
import { counted } from "../../util/text/phrases.ts";
import { shellCommand } from "../../util/text/shell.ts";
import type { Session } from "./backend.ts";

const readPage = fields({ items: list(anything), metadata: fields({ continue: text }) });
const PAGE_SIZE = 500;

/** What can be done about a conversion or an APIService. */
export async function noBypassSection(session: Session, caller: RegisteredCaller): Promise<Section> {
  const { owner } = caller;
  const isAPI = owner.kind === "APIService";
  const steps: Step[] = isAPI
    ? [
        { label: "At stake", text: "No object is deleted: its own server keeps them, and only that can count them." },
        { label: "Way out", text: "To save and delete the APIService:", command: saveAndDeleteCommand(owner) },
      ]
    : await stepsForConversion(session, owner.name);
  return {
    heading: { status: "warning", text: `Nothing gets requests past ${nameOfCaller(caller)}.` },
    blocks: [
      { kind: "paragraph", text: isAPI ? OF_API_SERVICE : OF_CONVERSION },
      { kind: "steps", steps: stepsWithFlags(steps, session.kubectlFlags) },
    ],
  };
}

async function stepsForConversion(session: Session, name: string): Promise<Step[]> {
  const { group, names, versions = [] } = session.cluster.get(customResourceDefinitions, name)?.spec ?? {};
  const stored = versions.find(({ storage }) => storage)?.name;
  const resource = names?.plural ?? "";
  const count = await countAt(session, pathTo({ apiVersion: `${group}/${stored}`, resource })).catch(() => undefined);
  const fix = { label: "Fix", text: "Bring the backend back:", command: shellCommand`reachguard why ${name}` };
  if (count === undefined) {
    const text = `Every object of this kind. They could not be listed as ${stored}, so some may be stored in an older version, which only an etcd snapshot can save.`;
    return [{ label: "At stake", text }, fix];
  }
  const command = saveCommand(shellCommand`${`${resource}.${stored}.${group}`} --all-namespaces`, name);
  return [{ label: "At stake", text: `${counted(count, "object")}, stored as ${stored}. To save them:`, command }, fix];
}

async function countAt({ api }: Session, path: string): Promise<number> {
  let [count, next]: [number, string | undefined] = [0, undefined];
  do {
    const query = { limit: PAGE_SIZE, continue: next };
    const { items, metadata } = readPage(await api.call("GET", path, { query, metadataOnly: "list" }));
    [count, next] = [count + items.length, metadata.continue];
  } while (next);
  return count;
}
