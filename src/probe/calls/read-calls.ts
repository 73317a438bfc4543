import { aggregatedPath } from "../../calls/registered-callers.ts";
import type { Api } from "../../client/api.ts";
import { pathTo } from "../../client/discovery.ts";
import { type CallFailure, failureWith, readCallFailure } from "../../evidence/call-failure.ts";
import type { CallOutcome } from "../../evidence/call-results.ts";
import { MAX_DETAIL_LENGTH } from "../../evidence/error-text.ts";
import type { APIService, CustomResourceDefinition } from "../../kube/webhooks.ts";
import { fields, list, text, textOrEmpty } from "../../util/decode.ts";
import { counted } from "../../util/text/phrases.ts";
import { messageOf, oneLine } from "../../util/text/printable.ts";
import { sendRepeatedly, type TimedReply, timed } from "./dry-run.ts";
import type { BackendRun } from "./webhook-calls.ts";

// Conversion webhooks and aggregated APIs need no dry run: a read makes the apiserver call them.

/** The apiserver itself would wait 30 s for a conversion, and 60 s for an aggregated API. */
const READ_TIMEOUT_MS = 15_000;

const readNames = fields({ items: list(fields({ metadata: fields({ name: textOrEmpty, namespace: text }) })) });

type Run = Pick<BackendRun, "onSlow" | "hopeless">;

interface Read {
  readonly path: string;
  readonly description: string;
  /** How the backend failed, if the reply shows that it did. */
  readonly failureOf: (reply: TimedReply) => CallFailure | undefined;
}

/** Reads one object in a version other than the stored one. A list could come from a cache, with no conversion. */
export async function callConversion(
  api: Api,
  { metadata, spec }: CustomResourceDefinition,
  run: Run,
): Promise<CallOutcome> {
  const stored = spec.versions.find(({ storage }) => storage);
  const other = spec.versions.find(({ served, storage }) => served && !storage);
  if (!stored || !other) return { state: "unknown", message: "no version is served but the stored one" };
  const inVersion = (name: string): Parameters<typeof pathTo>[0] => ({
    apiVersion: `${spec.group}/${name}`,
    resource: spec.names.plural ?? "",
  });
  const listPath = pathTo(inVersion(stored.served ? stored.name : other.name));
  try {
    const [object] = readNames(await api.call("GET", listPath, { query: { limit: 1 } })).items;
    if (!object) return { state: "unknown", message: "there is no object to convert" };
    const path = pathTo(inVersion(other.name), object.metadata.namespace, object.metadata.name);
    const description = `a read of one of the ${metadata.name} as ${other.name}`;
    return await read(api, { path, description, failureOf: conversionFailure }, run);
  } catch (error) {
    const message = messageOf(error);
    const failure = conversionFailure({ message });
    if (failure)
      return { state: "failed", failure, tally: "a real call failed", request: `a list of ${metadata.name}` };
    return { state: "unknown", message: `its objects cannot be listed: ${oneLine(message, MAX_DETAIL_LENGTH)}` };
  }
}

function conversionFailure({ message }: Pick<TimedReply, "message">): CallFailure | undefined {
  const start = message.indexOf("conversion webhook for ");
  return start < 0 ? undefined : readCallFailure(message.slice(start));
}

/** Reads the API's list of resources, which the apiserver passes on to the backend. */
export function callAPIService(api: Api, apiService: APIService, run: Run): Promise<CallOutcome> {
  const path = aggregatedPath(apiService.metadata.name);
  const failureOf = ({ status, message }: TimedReply): CallFailure | undefined => {
    const start = message.indexOf("error trying to reach service: ");
    if (start >= 0) return readCallFailure(message.slice(start));
    if (status !== 404 && status < 500) return undefined;
    const own = failureWith(status === 404 ? "not-found" : "http-error", `HTTP ${status}`);
    return (status === 503 && availabilityFailure(apiService)) || own;
  };
  return read(api, { path, description: `a GET of ${path}`, failureOf }, run);
}

/** While an APIService is not available, the apiserver answers 503 itself, and only the condition says why. */
function availabilityFailure({ status }: APIService): CallFailure | undefined {
  const message = status.conditions.find(({ type, status }) => type === "Available" && status === "False")?.message;
  if (!message) return undefined;
  const failure = readCallFailure(message);
  return failure.symptom === "unknown" ? failureWith("unavailable", failure.error) : failure;
}

async function read(api: Api, { path, description, failureOf }: Read, run: Run): Promise<CallOutcome> {
  const replies = await sendRepeatedly(
    () => timed(api, "GET", path, { timeout: READ_TIMEOUT_MS, signal: run.hopeless }),
    run.onSlow,
  );
  const failures = replies.flatMap((reply) => (reply.gaveUp ? failureWith("silent") : (failureOf(reply) ?? [])));
  const tally = `${failures.length} of ${counted(replies.length, "real call")} failed`;
  if (failures[0] && failures[1]) return { state: "failed", failure: failures[0], tally, request: description };
  const refused = replies.find(({ status }) => status !== 200);
  if (refused)
    return { state: "unknown", message: `${description} failed: ${oneLine(refused.message, MAX_DETAIL_LENGTH)}` };
  return { state: "passed", request: description };
}
