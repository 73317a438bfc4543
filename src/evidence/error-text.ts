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
  ["service", `service/(${LABEL})in"{0,8}(${LABEL}?)"{0,8}isnotpresent`, "$2/$1", "service-missing"],
  ["service", `service/(${LABEL})in"{0,8}(${LABEL}?)"{0,8}isnotlisteningon`, "$2/$1", "port-missing"],
  ["service", `sforservice/(${LABEL})in"{1,8}(${LABEL})"`, "$2/$1", "no-endpoints"],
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
    `(?<![\\w.])(${VERSION}\\.${NAME})\\s{1,200}\\S{1,130}\\s{1,200}False \\((?:${reasons})`,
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
const UNNAMED_CALL = /failedtocallwebhook:|(?:failingor)?missingresponsefromhttps:/;

/** Any program may time out or be refused. These are the apiserver's own words, or nearly always come from it. */
const DISTINCTIVE: readonly Symptom[] = [
  ...(["service-missing", "port-missing", "service-type", "no-endpoints", "address-not-allowed"] as const),
  ...CERTIFICATE_CAUSES,
];

/** From the symptom that says least. Any other says more than these. */
const VAGUE: readonly Symptom[] = ["unknown", "unavailable", "check-failed"];

const REQUEST_TIMEOUT = /Timeout:requestdidnotcomplete|theserverwasunabletoreturnaresponseinthetime/;
const GUARD_DENIAL =
  /(?:ValidatingAdmissionPolicy"{0,8}kube-reachguard-.{1,120}?deniedrequest|\.reachguard\.dev"{0,8}deniedtherequest):(.{1,120})/;

/** Room for a name, a URL and the error after them. */
const MAX_ERROR_LENGTH = 1200;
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
  const { symptom, error } = symptomIn(whole);
  return errorWith(
    symptom === "unknown" ? otherwise : symptom,
    cluesIn(whole.slice(0, whole.length - error.length), error),
  );
}

function find([kind, source, template, symptom]: Pattern, text: string): Required<CallError>[] {
  return [...text.matchAll(new RegExp(source, "g"))].map((match) => {
    const names = { kind, name: template.replace(/\$(\d)/g, (_, group) => match[group] ?? "") };
    if (symptom && !VAGUE.includes(symptom)) return { names, ...errorWith(symptom, {}) };
    const after = text.slice(match.index + match[0].length, match.index + MAX_ERROR_LENGTH).replace(/^:/, "");
    if (symptom !== "unavailable") return { names, ...errorAt(text.slice(match.index), symptom) };
    // An aggregated API's error may go on to say why. A bare status does not: the apiserver gives 503 for any fault.
    return {
      names,
      ...(/^(?:errortrying|failingor|noresponse)/.test(after) ? errorAt(after, symptom) : errorWith(symptom, {})),
    };
  });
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
