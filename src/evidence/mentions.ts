import { stripVTControlCharacters } from "node:util";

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

// The patterns match squeezed text, so they have no spaces. Every repeat is bounded, to keep matching linear.
const NAME = "[a-z0-9][a-z0-9.-]{0,252}";
const VERSION = "v\\d{1,3}(?:(?:alpha|beta)\\d{1,3})?";
const UNAVAILABLE = "theserveriscurrentlyunable|staleGroupVersion|anerrorontheserver|errortryingtoreach";
/** What comes before the group in `(get pods.metrics.k8s.io)`. A metric's name may have dots of its own. */
const RESOURCE = "(?:[^()]{1,200}?\\.(?=(?:custom|external)\\.metrics\\.)|[a-z0-9-]{1,80}\\.)";

type Pattern = readonly [kind: Mention["kind"], source: string, name: string];

/** Each pattern's groups go into `name`, as in `String.replace`. */
const ERRORS: readonly Pattern[] = [
  // Kubernetes before 1.13 said "admission webhook". A shell strips the quotes from unquoted words.
  ["webhook", `[Ff]ailedcalling(?:admission)?webhook"{0,8}(${NAME})(?:[":]|$)`, "$1"],
  ["webhook", `Failedcallingwebhook,failing(?:open|closed)(${NAME}):`, "$1"],
  ["webhook", `admissionwebhook"{0,8}(${NAME}?)"{0,8}doesnotsupportdryrun`, "$1"],
  ["denial", `admissionwebhook"{0,8}(${NAME}?)"{0,8}deniedtherequest`, "$1"],
  ["conversion", `conversionwebhookfor(${NAME})/${VERSION},Kind=(\\w{1,67}?)(?:failed|returned)`, "$1/$2"],
  ["api", `(?:[:,]|listfor)(${NAME})/(${VERSION})(?=:(?:${UNAVAILABLE}))`, "$2.$1"],
  [
    "api",
    `theserveriscurrentlyunabletohandletherequest\\(${RESOURCE}([a-z0-9-]{1,63}(?:\\.[a-z0-9-]{1,63}){1,8})`,
    "$1",
  ],
  ["api", `(${VERSION}\\.${NAME}?)"?failedwith:`, "$1"],
  ["api", `missingresponsefromhttps://[^/]{1,60}/apis/(${NAME})/(${VERSION})`, "$2.$1"],
  ["api", "MetricsAPInotavailable", "metrics.k8s.io"],
];

/** A row of `kubectl get apiservices`. Only spaces part its columns, so this matches the text as it was pasted. */
const API_SERVICE_ROW: Pattern = ["api", `(${VERSION}\\.${NAME}) {1,200}\\S{1,130} {1,200}False \\(`, "$1"];

/** For an error whose start was cut off. */
const SERVICE_URL: Pattern = ["service", "https://([a-z0-9-]{1,63})\\.([a-z0-9-]{1,63})\\.svc\\b", "$2/$1"];

/** Finds the webhooks, conversions and APIs that a text names, each once. */
export function mentionsIn(pasted: string): Mention[] {
  const text = stripVTControlCharacters(pasted).trim();
  const [, name] = /^["']?(\w[\w.:/-]{0,400})["']?$/.exec(text) ?? [];
  const squeezed = squeeze(text);
  const errors = [...ERRORS.flatMap((pattern) => find(pattern, squeezed)), ...find(API_SERVICE_ROW, text)];
  if (errors.length > 0) return distinct(errors);
  const services = find(SERVICE_URL, squeezed);
  return services.length === 0 && name ? [{ kind: "name", name }] : distinct(services);
}

function find([kind, source, template]: Pattern, text: string): Mention[] {
  return [...text.matchAll(new RegExp(source, "g"))].map((match) => ({
    kind,
    name: template.replace(/\$(\d)/g, (_, group) => match[group] ?? ""),
  }));
}

function distinct(mentions: readonly Mention[]): Mention[] {
  return [...new Map(mentions.map((each) => [`${each.kind} ${each.name}`, each])).values()];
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
