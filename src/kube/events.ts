import { fields, number, refined, text, textOrEmpty } from "../util/decode.ts";
import { missingObjectIn, phraseIn, podRefusalIn } from "./free-text.ts";
import { namespaced, timeOf } from "./metadata.ts";
import { defineResource, type ItemOf } from "./resource.ts";

const PROBE_FAILED = /^(?:Readiness|Liveness|Startup) probe failed(?:: HTTP probe failed with statuscode: \d+)?/;

/** The part of an Event's message that is kept, by its reason. */
const KEPT_PARTS: ReadonlyMap<string, (message: string) => string> = new Map([
  ["FailedCreate", podRefusalIn],
  ["FailedMount", missingObjectIn],
  ["FailedCreatePodSandBox", (message) => phraseIn(message, /failed to set ?up network for sandbox/)],
  ["Unhealthy", (message) => phraseIn(message, PROBE_FAILED)],
]);

const readEvent = refined(
  fields({
    metadata: fields(namespaced),
    involvedObject: fields({ kind: textOrEmpty, name: textOrEmpty }),
    reason: textOrEmpty,
    message: textOrEmpty,
    count: number,
    firstTimestamp: text,
    lastTimestamp: text,
    eventTime: text,
  }),
  (event) => ({ ...event, message: KEPT_PARTS.get(event.reason)?.(event.message) ?? "" }),
);

/**
 * Events that explain a failing webhook, indexed by their reason. A cluster has too many to watch or list whole, so
 * `doctor` and `why` ask for the few that they need, and a dump brings its own.
 */
export const events = defineResource({
  apiVersion: "v1",
  kind: "Event",
  plural: "events",
  external: true,
  read: readEvent,
  index: ({ reason, message }) => (message ? [reason] : []),
});
export type KubeEvent = ItemOf<typeof events>;

/** When it last happened, in milliseconds since the epoch. Zero if it does not say. */
export function lastSeen({ lastTimestamp, eventTime }: KubeEvent): number {
  return timeOf(lastTimestamp ?? eventTime) ?? 0;
}
