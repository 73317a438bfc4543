import { stripVTControlCharacters } from "node:util";
import { CAUSE_NAMES, type Cause } from "./causes.ts";
import { SYMPTOMS, type Symptom, symptomIn } from "./symptoms.ts";

export const MAX_DETAIL_LENGTH = 200;

/** What a pasted text names. Each name holds only letters, digits and `._:/-`, so it is safe to print. */
export type Mention =
  /** A webhook that could not be called, or one that answered and refused the request. */
  | { readonly kind: "webhook" | "denial"; readonly name: string }
  /** `group/Kind`. */
  | { readonly kind: "conversion"; readonly name: string }
  /** `version.group`, or the group alone. */
  | { readonly kind: "api"; readonly name: string }
  /** `namespace/name`. */
  | { readonly kind: "service"; readonly name: string }
  /** The whole text is one name. */
  | { readonly kind: "name"; readonly name: string };

/** One error in a text. */
export interface CallError {
  /** Absent for an error that names no caller: a request's timeout, or the gate's denial. */
  readonly names?: Mention;
  readonly symptom: Symptom;
  /** The causes that fit the text, the likeliest first. Other evidence narrows them. */
  readonly candidates: readonly Cause[];
}

// The patterns match squeezed text, so they have no spaces. Every repeat is bounded, to keep matching linear.
const NAME = "[a-z0-9][a-z0-9.-]{0,252}";
const VERSION = "v\\d{1,3}(?:(?:alpha|beta)\\d{1,3})?";
const UNAVAILABLE = "theserveriscurrentlyunable|staleGroupVersion|anerrorontheserver|errortryingtoreach";
/** What comes before the group in `(get pods.metrics.k8s.io)`. A metric's name may have dots of its own. */
const RESOURCE = "(?:[^()]{1,200}?\\.(?=(?:custom|external)\\.metrics\\.)|[a-z0-9-]{1,80}\\.)";

type Pattern = readonly [kind: Mention["kind"], source: string, name: string, symptom?: Symptom];

/** Each pattern's groups go into `name`, as in `String.replace`. Without a symptom, the text that follows gives it. */
const ERRORS: readonly Pattern[] = [
  // Kubernetes before 1.13 said "admission webhook". A shell strips the quotes from unquoted words.
  ["webhook", `[Ff]ailedcalling(?:admission)?webhook"{0,8}(${NAME})(?:[":]|$)`, "$1"],
  ["webhook", `Failedcallingwebhook,failing(?:open|closed)(${NAME}):`, "$1"],
  ["webhook", `admissionwebhook"{0,8}(${NAME}?)"{0,8}doesnotsupportdryrun`, "$1", "no-dry-run"],
  ["denial", `admissionwebhook"{0,8}(${NAME}?)"{0,8}deniedtherequest`, "$1", "denied"],
  ["conversion", `conversionwebhookfor(${NAME})/${VERSION},Kind=(\\w{1,67}?)(?:failed|returned)`, "$1/$2"],
  ["api", `(?:[:,]|listfor)(${NAME})/(${VERSION})(?=:(?:${UNAVAILABLE}))`, "$2.$1", "unavailable"],
  [
    "api",
    `theserveriscurrentlyunabletohandletherequest\\(${RESOURCE}([a-z0-9-]{1,63}(?:\\.[a-z0-9-]{1,63}){1,8})`,
    "$1",
    "unavailable",
  ],
  ["api", `(${VERSION}\\.${NAME}?)"?failedwith:`, "$1", "unavailable"],
  ["api", `missingresponsefromhttps://[^/]{1,60}/apis/(${NAME})/(${VERSION})`, "$2.$1"],
  ["api", "MetricsAPInotavailable", "metrics.k8s.io", "unavailable"],
];

/** A row of `kubectl get apiservices`. Only spaces part its columns, so this matches the text as it was pasted. */
const API_SERVICE_ROW: Pattern = [
  "api",
  `(${VERSION}\\.${NAME}) {1,200}\\S{1,130} {1,200}False \\(`,
  "$1",
  "unavailable",
];

/** For an error whose start was cut off. */
const SERVICE_URL: Pattern = [
  "service",
  '(?:Post"{0,8})?https://([a-z0-9-]{1,63})\\.([a-z0-9-]{1,63})\\.svc\\b',
  "$2/$1",
];

const REQUEST_TIMEOUT = /Timeout:requestdidnotcomplete|theserverwasunabletoreturnaresponseinthetime/;
const GATE_DENIAL =
  /ValidatingAdmissionPolicy"{0,8}kube-reachguard-.{1,120}?deniedrequest:[a-z-]{1,60}(?:\(([a-z-]{1,40})\))?/;

/** Room for a name, a URL and the error after them. */
const MAX_ERROR_LENGTH = 1200;
const NEXT_ERROR = /(?<=..)[Ff]ailedcallingwebhook/;

/** Finds the errors of webhooks, conversions and APIs in a text, however it was wrapped or escaped. Each comes once. */
export function readError(pasted: string): CallError[] {
  const text = stripVTControlCharacters(pasted);
  const squeezed = squeeze(text);
  const named = [...ERRORS.flatMap((pattern) => find(pattern, squeezed)), ...find(API_SERVICE_ROW, text)];
  const [denial, cause] = GATE_DENIAL.exec(squeezed) ?? [];
  const unnamed: CallError[] = [];
  if (denial) unnamed.push({ symptom: "gate-denial", candidates: CAUSE_NAMES.filter((each) => each === cause) });
  if (REQUEST_TIMEOUT.test(squeezed)) unnamed.push(errorWith("request-timeout"));
  return [...distinct(named.length > 0 ? named : find(SERVICE_URL, squeezed)), ...unnamed];
}

/** What the errors in a text name, or else the one name that the text is. */
export function mentionsIn(pasted: string): Mention[] {
  const mentions = readError(pasted).flatMap(({ names }) => names ?? []);
  const [, name] = /^["']?(\w[\w.:/-]{0,400})["']?$/.exec(stripVTControlCharacters(pasted).trim()) ?? [];
  return mentions.length === 0 && name ? [{ kind: "name", name }] : mentions;
}

function errorWith(symptom: Symptom): CallError {
  return { symptom, candidates: SYMPTOMS[symptom].candidates };
}

function find([kind, source, template, symptom]: Pattern, text: string): Required<CallError>[] {
  return [...text.matchAll(new RegExp(source, "g"))].map((match) => {
    const [error = ""] = text.slice(match.index, match.index + MAX_ERROR_LENGTH).split(NEXT_ERROR, 1);
    const name = template.replace(/\$(\d)/g, (_, group) => match[group] ?? "");
    return { names: { kind, name }, ...errorWith(symptom ?? symptomIn(error).symptom) };
  });
}

/** Of the errors that name the same caller, keeps the first that says what happened. */
function distinct(errors: readonly Required<CallError>[]): CallError[] {
  const kept = new Map<string, CallError>();
  for (const error of errors) {
    const key = `${error.names.kind} ${error.names.name}`;
    const symptom = kept.get(key)?.symptom ?? "unknown";
    if (symptom === "unknown" || (symptom === "unavailable" && error.symptom !== "unknown")) kept.set(key, error);
  }
  return [...kept.values()];
}

/**
 * Takes out all that pasting puts in. A terminal wraps in the middle of a word, so every space goes, with the borders,
 * quote and comment marks that start a line. JSON and YAML escape quotes, often more than once, so every backslash goes too.
 */
function squeeze(text: string): string {
  return text
    .replace(/\\\r?\n[ \t]*\\ |\\[nrt]|\n[ \t]{0,40}#/g, "")
    .replace(/[\s|>\u2500-\u257f\p{Cc}\p{Cf}]+/gu, "")
    .replace(/\\(?:u001b|x1b|033|e)\[[\d;]{0,20}m/gi, "")
    .replace(/\\(?:u0022|x22)|&(?:quot|#34|#x22);|['“”‘’`]/g, '"')
    .replaceAll("\\", "");
}
