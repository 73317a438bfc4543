import { stripVTControlCharacters } from "node:util";
import { groupBy } from "../util/group-by.ts";
import { candidatesFor } from "./candidates.ts";
import type { Cause } from "./causes.ts";
import { type Clues, cluesIn, cluesInGuardDenial } from "./clues.ts";
import { CERTIFICATE_CAUSES } from "./outcome.ts";
import { type Symptom, symptomIn, symptomOfTransport } from "./symptoms.ts";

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
  /** Absent for an error that names no caller: a request's timeout, the guard's denial, or an error's end alone. */
  readonly names?: Mention;
  readonly symptom: Symptom;
  /** The causes that fit the text, the likeliest first. Other evidence narrows them. */
  readonly candidates: readonly Cause[];
  readonly clues: Clues;
}

/** All that is kept of a pasted text. */
export interface PastedText {
  readonly errors: readonly CallError[];
  /** What the errors name, or else the one name that the text is. */
  readonly mentions: readonly Mention[];
}

// The patterns match squeezed text, so they have no spaces. Every repeat is bounded, to keep matching linear.
const NAME = "[a-z0-9][a-z0-9.-]{0,252}";
const LABEL = "[a-z0-9-]{1,63}";
const SERVICE_IN = `service/(?<service>${LABEL})in"{1,8}(?<namespace>${LABEL})"{1,8}`;
const VERSION = "v\\d{1,3}(?:(?:alpha|beta)\\d{1,3})?";
const UNAVAILABLE = "theserveriscurrentlyunable|staleGroupVersion|anerrorontheserver|errortryingtoreach";
/** What comes before the group in `(get pods.metrics.k8s.io)`. A metric's name may have dots of its own. */
const RESOURCE = "(?:[^()]{1,200}?\\.(?=(?:custom|external)\\.metrics\\.)|[a-z0-9-]{1,80}\\.)";

type Pattern = readonly [kind: Mention["kind"], source: string, name: string, symptom?: Symptom];

/** Each pattern's groups go into `name`, as in `String.replace`. The text that follows gives the symptom, unless the pattern does. */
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
  ["api", `(?:missing|no)responsefromhttps://[^/]{1,60}/apis/(${NAME})/(${VERSION})`, "$2.$1", "check-failed"],
  ["service", `${SERVICE_IN}isnotpresent`, "$2/$1", "service-missing"],
  ["service", `${SERVICE_IN}isnotlisteningon`, "$2/$1", "port-missing"],
  ["service", `sfor${SERVICE_IN}`, "$2/$1", "no-endpoints"],
  ["api", "MetricsAPInotavailable", "metrics.k8s.io", "unavailable"],
];

/** Rows of `kubectl get apiservices`. Only spaces part the columns, so these match the text as it was pasted. */
const API_SERVICE_ROWS = (
  [
    ["MissingEndpoints|EndpointsNotFound", "no-endpoints"],
    ["ServiceNotFound", "service-missing"],
    ["ServicePortError", "port-missing"],
    ["FailedDiscoveryCheck", "check-failed"],
    ["", "unavailable"],
  ] as const
).map(
  ([reasons, symptom]): Pattern => [
    "api",
    `(?<![\\w.])(${VERSION}\\.${NAME})\\s{1,200}(?:(?<namespace>${LABEL})/(?<service>${LABEL})|\\S{1,130})\\s{1,200}False \\((?:${reasons})`,
    "$1",
    symptom,
  ],
);

/** For an error whose start was cut off. `kubernetes.default` is the apiserver itself. */
const SERVICE_URL: Pattern = [
  "service",
  `(?:Post"{0,8})?https://(?!kubernetes\\.default\\.)(${LABEL})\\.(${LABEL})\\.svc\\b`,
  "$2/$1",
];
const UNNAMED_CALL = /failedtocallwebhook:|(?:failingormissing|no)responsefromhttps:/;

/** Any program may time out or be refused. These are the apiserver's own words, or nearly always come from it. */
const DISTINCTIVE: readonly Symptom[] = [
  ...(["service-missing", "port-missing", "service-type", "no-endpoints", "address-not-allowed"] as const),
  ...CERTIFICATE_CAUSES,
];

/** From the symptom that says least. Any other says more than these. */
const VAGUE: readonly Symptom[] = ["unknown", "unavailable", "check-failed"];

/** No webhook is called for a read. */
const REQUEST_TIMEOUT = /Timeout:requestdidnotcomplete|theserverwasunabletoreturnaresponseinthetime(?![^(]{0,80}\(get)/;
const GUARD_DENIAL =
  /(?:ValidatingAdmissionPolicy"{0,8}kube-reachguard-.{1,120}?deniedrequest|\.reachguard\.dev"{0,8}deniedtherequest):(.{1,120})/;

/** Room for a name, a URL and the error after them. */
const MAX_ERROR_LENGTH = 1200;
/** An aggregated API's error may go on to say why. A bare status does not: the apiserver gives 503 for any fault. */
const REASON_OF_API = /^(?:failingor|noresponse|Get)|(?<=^|^failedtoretrieve.{1,100}?)errortryingtoreach/;
/** Where an error's own words may start, if someone has shortened what comes before them. */
const GAP = /[:…]|\.\.\.|^/g;
const MAX_GAP_LENGTH = 300;
const MAX_GAPS = 12;
const NEXT_ERROR = /(?<=..)[Ff]ailedcallingwebhook/;

/** Finds the errors of webhooks, conversions and APIs in a text, however it was wrapped or escaped. Each comes once. */
export function readError(pasted: string): CallError[] {
  const text = stripVTControlCharacters(pasted);
  const squeezed = squeeze(text);
  const [, guardsReason] = GUARD_DENIAL.exec(squeezed) ?? [];
  const named = [
    ...ERRORS.flatMap((pattern) => find(pattern, squeezed)),
    ...API_SERVICE_ROWS.flatMap((pattern) => find(pattern, text)),
  ].filter(({ names }) => !(guardsReason && names.kind === "denial" && names.name.endsWith(".reachguard.dev")));
  if (guardsReason) return [...distinctErrors(named), errorWith("guard-denial", cluesInGuardDenial(guardsReason))];
  const errors = named.length > 0 ? distinctErrors(named) : withoutStart(squeezed);
  return REQUEST_TIMEOUT.test(squeezed) ? [...errors, errorWith("request-timeout", {})] : errors;
}

export function readPastedText(pasted: string): PastedText {
  const [, name] = /^["']?(\w[\w.:/-]{0,400})["']?$/.exec(stripVTControlCharacters(pasted).trim()) ?? [];
  const errors = readError(pasted);
  if (errors.length === 0 && name) return { errors, mentions: [{ kind: "name", name }] };
  // Another program's call to a Service gets no diagnosis. Only a cluster can tell whether a webhook is on that Service.
  const naming =
    errors.length > 0 ? errors : distinctErrors(find(SERVICE_URL, squeeze(stripVTControlCharacters(pasted))));
  return { errors, mentions: naming.flatMap(({ names }) => names ?? []) };
}

function errorWith(symptom: Symptom, clues: Clues): CallError {
  return { symptom, candidates: candidatesFor(symptom, clues), clues };
}

/** Reads the one error that starts the text. */
function errorAt(text: string, otherwise: Symptom = "unknown"): CallError {
  const [whole = ""] = text.slice(0, MAX_ERROR_LENGTH).split(NEXT_ERROR, 1);
  const read = symptomIn(whole);
  // From the apiserver, unknown words are a backend's. In pasted text they are more often a log's prefix, or an ellipsis.
  const isBackends =
    /^(?:anerror|badstatus|theserver)/.test(read.error) ||
    (whole.startsWith("conversion") && !/^(?:Post|[.…])/.test(read.error));
  const isShortened = read.symptom === "unknown" || (read.symptom === "http-error" && !isBackends);
  const { symptom, error } = isShortened ? afterGap(read.error, otherwise) : read;
  return errorWith(symptom, cluesIn(whole.slice(0, whole.length - error.length), error));
}

/** A proxy's status text is too common a phrase to be looked for anywhere. */
function afterGap(text: string, otherwise: Symptom): ReturnType<typeof symptomIn> {
  const found = [...text.slice(0, MAX_GAP_LENGTH).matchAll(GAP)]
    .slice(0, MAX_GAPS)
    .map((gap) => symptomIn(`Post "": ${text.slice(gap.index + gap[0].length)}`))
    .find(({ symptom }) => symptom !== "unknown" && symptom !== "proxy");
  return found ?? { symptom: otherwise, error: "" };
}

function find([kind, source, template, symptom]: Pattern, text: string): Required<CallError>[] {
  const read = (match: RegExpExecArray): CallError => {
    const { namespace, service: name } = match.groups ?? {};
    if (!symptom || (symptom === "check-failed" && !match.groups)) return errorAt(text.slice(match.index), symptom);
    const after = text.slice(match.index + match[0].length, match.index + MAX_ERROR_LENGTH).replace(/^:/, "");
    const reason = symptom === "unavailable" ? after.search(REASON_OF_API) : -1;
    if (reason >= 0) return errorAt(after.slice(reason), symptom);
    return errorWith(symptom, namespace && name ? { service: { namespace, name } } : {});
  };
  return [...text.matchAll(new RegExp(source, "g"))].map((match) => ({
    names: { kind, name: template.replace(/\$(\d)/g, (_, group) => match[group] ?? "") },
    ...read(match),
  }));
}

/** The errors in a text that has lost the caller's name, as long as they cannot be another program's. */
function withoutStart(text: string): CallError[] {
  const byURL = distinctErrors(find(SERVICE_URL, text));
  const start = text.search(UNNAMED_CALL);
  if (start >= 0) return [{ ...byURL[0], ...errorAt(text.slice(start)) }];
  // Only the apiserver adds `?timeout=` to a Service's URL.
  const calls = byURL.filter(({ symptom, clues }) => clues.timeoutSeconds || DISTINCTIVE.includes(symptom));
  if (byURL.length > 0) return calls;
  const words = text.replace(/^"+/, "").slice(0, MAX_ERROR_LENGTH);
  const symptom = symptomOfTransport(words);
  return DISTINCTIVE.includes(symptom) ? [errorWith(symptom, cluesIn("", words))] : [];
}

/** Of the errors that name the same caller, keeps the first that says most. */
export function distinctErrors(errors: readonly CallError[]): CallError[] {
  const rank = ({ symptom }: CallError): number => (VAGUE.includes(symptom) ? VAGUE.indexOf(symptom) : VAGUE.length);
  return groupBy(errors, ({ names, symptom }) => (names ? `${names.kind} ${names.name}` : symptom)).map((alike) =>
    alike.reduce((best, each) => (rank(each) > rank(best) ? each : best)),
  );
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
