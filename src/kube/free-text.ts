// A message on a pod or in an Event may quote a command line, an image name or a server's reply, and so a secret.
// Only known phrases and the names of objects are kept of it. Each function leaves its own result unchanged.

const MISSING_OBJECT = /(?:secret|configmap) "[a-z\d.-]{1,253}" not found/;

const SCHEDULER_PHRASES = anyOf(
  /0\/\d+ nodes are available/,
  /\d+ (?:Insufficient (?:cpu|memory|ephemeral-storage)|Too many pods)/,
  /\d+ node\(s\) (?:had untolerated taint|had volume node affinity conflict|were unschedulable)/,
  /\d+ node\(s\) didn't (?:have free ports|match Pod's node affinity\/selector)/,
  /\d+ node\(s\) didn't match pod (?:(?:anti-)?affinity rules|topology spread constraints)/,
  /pod has unbound immediate PersistentVolumeClaims/,
);

const POD_REFUSALS = anyOf(
  /exceeded quota: [a-z\d.-]+/,
  /violates PodSecurity "[a-z]+:[a-z\d.]+"/,
  /serviceaccount "[a-z\d.-]+" not found/,
);

/** What the apiserver says of a failed call in its own words. Anything else may come from the webhook's reply. */
const CALL_ERRORS = anyOf(
  /^context deadline exceeded|^net\/http: (?:request canceled|timeout awaiting)/,
  /^the server could not find the requested resource|^an error on the server/,
  /unable to load root certificates/,
  /^received invalid webhook response|couldn't get version\/kind|json parse error|cannot unmarshal|0-length response/,
);

function anyOf(...patterns: readonly RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join("|"), "g");
}

export function phraseIn(message: string, pattern: RegExp): string {
  return message.match(pattern)?.[0] ?? "";
}

/** `secret "tls" not found`. */
export function missingObjectIn(message: string): string {
  return phraseIn(message, MISSING_OBJECT);
}

/** "0/3 nodes are available, 3 Insufficient cpu". */
export function schedulerPhrasesIn(message: string): string {
  return [...new Set(message.match(SCHEDULER_PHRASES))].slice(0, 8).join(", ");
}

/** Why a controller could not create a pod. */
export function podRefusalIn(message: string): string {
  const [, call, error = ""] =
    /(failed calling webhook "[\w.-]+": (?:failed to call webhook: )?)(.{0,400})/s.exec(message) ?? [];
  if (!call) return phraseIn(message, POD_REFUSALS);
  const [, transport] = /^Post "[^"]*"?(.*)/s.exec(error) ?? [];
  if (transport === undefined) return call + (phraseIn(error, CALL_ERRORS) || "an error whose text is not kept");
  // A URL may hold a token. Of the rest, Go quotes whatever the server sent, and a Service's name is all that is needed.
  return `${call}Post ""${phraseIn(transport, /^(?:service "[a-z\d-]+"|[^"])*/)}`;
}

/** A reason is one word, such as `OOMKilled`, but a container runtime may put its whole error there. */
export function reasonWord(reason: string | undefined): string | undefined {
  return !reason || /^[A-Za-z]{1,64}$/.test(reason) ? reason : "Unknown";
}

const IMAGE_REFERENCE = /^(?:[\w.-]+:\d+\/)?[\w./-]+(?::[\w.-]+)?(?:@sha\d+:[\da-f]+)?$/;

/** A valid image name has no place for credentials, but a mistaken one such as `user:password@host/image` does. */
export function validImage(image: string | undefined): string | undefined {
  return !image || IMAGE_REFERENCE.test(image) ? image : "invalid";
}
