import { type CertificateSpec, covers, issue, namesOf } from "./issue.ts";
import { type KeyPair, validityOf } from "./key-pair.ts";

/** The certificates that the replicas share through a Secret. All of them go into `caBundle`. */
export interface Keyring {
  /** Still trusted, because a replica that has not reread the Secret may be serving it. */
  readonly previous?: string;
  readonly current: KeyPair;
  /** Not served until every apiserver has had time to trust it. */
  readonly next?: KeyPair;
}

export interface RenewalTiming {
  readonly now: number;
  /** Whether `caBundle` has matched the keyring long enough for every apiserver and replica to have seen both. */
  readonly settled: boolean;
}

export function bundleOf({ previous, current, next }: Keyring): string {
  return [previous, current.cert, next?.cert].flatMap((cert) => (cert ? `${cert.trim()}\n` : [])).join("");
}

function isUsable(pair: KeyPair, { names }: CertificateSpec, now: number): boolean {
  return now < validityOf(pair).to && names.every((name) => covers(pair, name));
}

/** True in the last third of its lifetime, or if it lasts far longer than the configured lifetime. */
function needsRenewal(pair: KeyPair, { lifetime }: CertificateSpec, now: number): boolean {
  const { from, to } = validityOf(pair);
  return to - now < (to - from) / 3 || to - now > 2 * lifetime;
}

/** It keeps the old names too, or the old and new replicas of a rolling upgrade would undo each other's work. */
function successorOf(pair: KeyPair, spec: CertificateSpec, now: number): Promise<KeyPair> {
  const names = [...namesOf(pair), ...spec.names.filter((name) => !covers(pair, name))];
  return issue({ ...spec, names }, now);
}

/** Fills an empty Secret. A replica that is serving a pair keeps it and starts a renewal, so that no call fails. */
export async function firstKeyring(served: KeyPair | undefined, spec: CertificateSpec, now: number): Promise<Keyring> {
  if (!served) return { current: await issue(spec, now) };
  return { current: served, next: await successorOf(served, spec, now) };
}

/**
 * Takes one step of a renewal: trust the next certificate, then serve it, then drop the previous one. Returns the same
 * keyring if no step is due.
 */
export async function advance(
  keyring: Keyring,
  spec: CertificateSpec,
  { now, settled }: RenewalTiming,
): Promise<Keyring> {
  const { previous, current, next } = keyring;
  const ready = next && isUsable(next, spec, now) ? next : undefined;
  // Calls are failing already, so there is nothing to wait for.
  if (!isUsable(current, spec, now)) {
    return { previous: current.cert, current: ready ?? (await successorOf(current, spec, now)) };
  }
  if (ready) return settled ? { previous: current.cert, current: ready } : keyring;
  if (needsRenewal(current, spec, now)) return { ...keyring, next: await successorOf(current, spec, now) };
  return previous && settled ? { current } : keyring;
}
