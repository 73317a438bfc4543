import { fields, list, refined, textOrEmpty } from "../util/decode.ts";
import { podRefusalIn } from "./free-text.ts";

// The namespace controller says in conditions why a deletion has not ended. It quotes servers' replies there, and those
// may hold a secret. So of each message only a list of known phrases is kept, which reads the same a second time.

const SEPARATOR = ", ";
const MAX_PHRASES = 50;

const API_VERSION = /(?<=^|[:,] )[a-z\d-]{1,63}(?:\.[a-z\d-]{1,63}){1,8}\/[a-z][a-z\d-]{0,62}(?=[:,]|$)/g;

/** A webhook's error ends at a comma, where the next error may begin. */
const REFUSALS =
  /failed calling webhook "[\w.-]{1,253}": [^,]{0,600}|admission webhook "[\w.-]{1,253}" denied the request|conversion webhook for [a-z\d.-]{1,253}\/[a-z\d-]{1,63}, Kind=\w{1,67}/g;

const PHRASES = {
  NamespaceDeletionDiscoveryFailure: API_VERSION,
  NamespaceDeletionContentFailure: REFUSALS,
  NamespaceContentRemaining: /(?<=^|[:,] )[a-z\d.-]{1,253} has \d{1,9} resource instances/g,
  NamespaceFinalizersRemaining: /(?<=^|[:,] )[\w./-]{1,317} in \d{1,9} resource instances/g,
} as const;

type ConditionType = keyof typeof PHRASES;

function phrasesIn(type: ConditionType, message: string): string[] {
  const phrases = (message.match(PHRASES[type]) ?? []).map((each) => podRefusalIn(each) || each);
  return [...new Set(phrases)].slice(0, MAX_PHRASES);
}

const condition = fields({ type: textOrEmpty, status: textOrEmpty, message: textOrEmpty });

/** Absent unless something holds up the namespace's deletion. */
export const namespaceStatus = refined(fields({ conditions: list(condition) }), (status) => {
  const conditions = status.conditions
    .filter(({ type, status }) => status === "True" && Object.hasOwn(PHRASES, type))
    .map((each) => ({ ...each, message: phrasesIn(each.type as ConditionType, each.message).join(SEPARATOR) }));
  return conditions.length > 0 ? { conditions } : undefined;
});

/** The phrases of one condition. Undefined if that condition does not hold. */
export function phrasesOf(status: ReturnType<typeof namespaceStatus>, type: ConditionType): string[] | undefined {
  const found = status?.conditions.find((each) => each.type === type);
  return found && phrasesIn(type, found.message);
}
