import type { Settings } from "../health/world.ts";
import { DecodeError } from "../util/decode.ts";
import { parseCidr } from "../util/net/cidr.ts";
import { RangeSet } from "../util/net/range-set.ts";
import type { Path } from "../util/yaml/positions.ts";
import type { Exemption, Policy } from "./policy.ts";
import type { PolicyFile, WrittenExemption } from "./schema.ts";

const DAY_MS = 86_400_000;
const MILLISECONDS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** The base with the file's fields in place of its own, and the file's exemptions added. Throws a DecodeError. */
export function extend(base: Policy, file: PolicyFile): Policy {
  const rules = Object.entries(file.rules ?? {}).map(([id, action]) => [id, action || "off"]);
  return {
    mode: file.mode ?? base.mode,
    rules: { ...base.rules, ...Object.fromEntries(rules) },
    settings: settingsOf(file, base.settings),
    exemptions: [...base.exemptions, ...(file.exemptions ?? []).map(exemptionOf)],
  };
}

function settingsOf({ network, allocation, probe }: PolicyFile, { routedServiceCIDRs, ...base }: Settings): Settings {
  const routed = network?.routedServiceCIDRs ? rangesOf(network.routedServiceCIDRs) : routedServiceCIDRs;
  return {
    // An empty list goes back to discovery.
    ...(routed && !routed.isEmpty && { routedServiceCIDRs: routed }),
    resolveKuryr: network?.resolveKuryr ?? base.resolveKuryr,
    allocation: allocation ?? base.allocation,
    startupGrace: probe?.startupGrace ? millisecondsOf(probe.startupGrace) : base.startupGrace,
    requireProbe: probe?.required ?? base.requireProbe,
    probeBackends: probe?.backends?.map(backendOf) ?? base.probeBackends,
  };
}

function rangesOf(written: readonly string[]): RangeSet {
  const cidrs = written.map((text, index) => {
    const cidr = parseCidr(text, "go");
    if (cidr) return cidr;
    const problem = `must be a range such as 10.96.0.0/16, not ${JSON.stringify(text)}`;
    throw new DecodeError(problem, ["network", "routedServiceCIDRs", index]);
  });
  return new RangeSet(cidrs);
}

function millisecondsOf(duration: string): number {
  const parts = [...duration.matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return parts.reduce((total, [, count, unit = ""]) => total + Number(count) * (MILLISECONDS[unit] ?? 0), 0);
}

function backendOf(backend: string, index: number): string {
  if (Number(backend.split(":")[1]) <= 65_535) return backend;
  throw new DecodeError("must have a port from 1 to 65535", ["probe", "backends", index]);
}

function exemptionOf(written: WrittenExemption, index: number): Exemption {
  const { rules, namespaces = ["*"], names = ["*"], reason } = written;
  if (written.expires === undefined) return { rules, namespaces, names, reason };
  return { rules, namespaces, names, reason, expires: expiryOf(written.expires, ["exemptions", index, "expires"]) };
}

/** A date is the last day on which an exemption holds. */
export function expiryOf(written: string, path: Path): number {
  return momentOf(written, path) + (written.includes(":") ? 0 : DAY_MS);
}

const DATE_OR_TIME = /^([2-9]\d{3}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:\d\d)?)?$/i;

/** A date or an RFC 3339 time, in UTC unless it names an offset, as milliseconds since the epoch. */
export function momentOf(written: string, path: Path): number {
  const [, day, time = "00:00", zone = "Z"] = DATE_OR_TIME.exec(written) ?? [];
  const moment = Date.parse(`${day}T${time}${zone.toUpperCase()}`);
  // Date.parse turns 30 February into March.
  if (day && moment && new Date(day).toISOString().startsWith(day)) return moment;
  const wanted = "a date such as 2027-06-30, or a time such as 2027-06-30T12:00:00Z";
  throw new DecodeError(`must be ${wanted}, not ${JSON.stringify(written)}`, path);
}
