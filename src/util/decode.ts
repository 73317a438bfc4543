/**
 * A decoder checks a value from outside and copies only the fields that it names. One definition therefore gives the
 * type and the error for bad input, and keeps unneeded fields (and secrets) out of memory. Decoding is idempotent.
 * As in Go, `null` is the same as absent, and an absent list, map or struct is empty.
 */
export type Decoder<T> = (value: unknown) => T;
export type Decoded<S> = S extends Decoder<infer T> ? T : never;

export class DecodeError extends Error {
  readonly path: readonly (string | number)[];
  readonly problem: string;

  constructor(problem: string, path: readonly (string | number)[] = []) {
    const where = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`)).join("");
    super(where ? `${where.replace(/^\./, "")} ${problem}` : problem);
    this.path = path;
    this.problem = problem;
  }
}

const NO_ITEMS: readonly never[] = Object.freeze([]);
const NO_ENTRIES: Readonly<Record<string, never>> = Object.freeze({});

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined where the path leads nowhere, or to `null`. */
export function valueAt(value: unknown, path: readonly (string | number)[]): unknown {
  return (
    path.reduce((holder, key) => (holder instanceof Object ? Reflect.get(holder, key) : undefined), value) ?? undefined
  );
}

/** Names the type that was found, never the value: it may be a secret. */
function mismatch(wanted: string, value: unknown): DecodeError {
  const found = Array.isArray(value) ? "list" : isMapping(value) ? "mapping" : typeof value;
  return new DecodeError(`must be ${wanted}, not a ${found}`);
}

/** Decodes a member of a list or mapping, and adds its key to the path of any error. */
function decodeMember<T>(key: string | number, decoder: Decoder<T>, value: unknown): T {
  try {
    return decoder(value);
  } catch (error) {
    throw error instanceof DecodeError ? new DecodeError(error.problem, [key, ...error.path]) : error;
  }
}

function scalar<T>(type: "string" | "number" | "boolean"): Decoder<T | undefined> {
  return (value) => {
    if (value === undefined || value === null) return undefined;
    if (typeof value !== type) throw mismatch(`a ${type}`, value);
    return value as T;
  };
}

export const text: Decoder<string | undefined> = scalar<string>("string");
export const number: Decoder<number | undefined> = scalar<number>("number");
export const flag: Decoder<boolean | undefined> = scalar<boolean>("boolean");
export const numberOrText: Decoder<number | string | undefined> = (value) =>
  typeof value === "number" ? value : text(value);

/** Keeps the value as it is, unchecked. */
export const anything: Decoder<unknown> = (value) => value;

export function withDefault<T>(decoder: Decoder<T | undefined>, fallback: T): Decoder<T> {
  return (value) => decoder(value) ?? fallback;
}

export const textOrEmpty: Decoder<string> = withDefault(text, "");

/** Keeps an absent value `undefined`, for fields where absent and empty differ. */
export function optional<T>(decoder: Decoder<T>): Decoder<T | undefined> {
  return (value) => (value === undefined || value === null ? undefined : decoder(value));
}

export function list<T>(item: Decoder<T>): Decoder<readonly T[]> {
  return (value) => {
    if (value === undefined || value === null) return NO_ITEMS;
    if (!Array.isArray(value)) throw mismatch("a list", value);
    return value.length === 0 ? NO_ITEMS : value.map((each, index) => decodeMember(index, item, each));
  };
}

export const texts: Decoder<readonly string[]> = list(textOrEmpty);

/** A map with free keys, of which only those that `keep` accepts are read. */
export function map<T>(
  item: Decoder<T>,
  keep: (key: string) => boolean = () => true,
): Decoder<Readonly<Record<string, T>>> {
  return (value) => {
    if (value === undefined || value === null) return NO_ENTRIES;
    if (!isMapping(value)) throw mismatch("a mapping", value);
    const keys = Object.keys(value).filter(keep);
    return keys.length === 0
      ? NO_ENTRIES
      : Object.fromEntries(keys.map((key) => [key, decodeMember(key, item, value[key])]));
  };
}

export const textMap: Decoder<Readonly<Record<string, string>>> = map(textOrEmpty);

/** A struct. Fields that are not named here are dropped. */
export function fields<F extends Record<string, Decoder<unknown>>>(
  decoders: F,
): Decoder<{ readonly [K in keyof F]: Decoded<F[K]> }> {
  const entries = Object.entries(decoders);
  return (value) => {
    const source = value ?? NO_ENTRIES;
    if (!isMapping(source)) throw mismatch("a mapping", source);
    const copy: Record<string, unknown> = {};
    for (const [key, decoder] of entries) {
      const decoded = decodeMember(key, decoder, source[key]);
      if (decoded !== undefined) copy[key] = decoded;
    }
    return copy as { [K in keyof F]: Decoded<F[K]> };
  };
}

export function refined<T, U>(decoder: Decoder<T>, refine: (value: T) => U): Decoder<U> {
  return (value) => refine(decoder(value));
}

/** A `JSON.stringify` replacer that leaves out the empty lists and maps that decoding restores. */
export function withoutBlanks(_key: string, value: unknown): unknown {
  return value === NO_ITEMS || value === NO_ENTRIES ? undefined : value;
}
