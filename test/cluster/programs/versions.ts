/** The Kubernetes versions under test. */
export const VERSIONS = {
  current: "1.34.3",
  /** The first with ValidatingAdmissionPolicy, and so with the gate. */
  oldestWithGate: "1.30.3",
  /** The chart refuses it, and the commands work on it. */
  withoutGate: "1.29.4",
} as const;

/** "1.34" from "1.34.3", or from a program's "Kubernetes v1.34.3". */
export function minorOf(version: string): string | undefined {
  return /\d+\.\d+/.exec(version)?.[0];
}
