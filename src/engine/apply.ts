import { forecastOf } from "../health/health.ts";
import { asIfWritten } from "../kube/cache/as-if-written.ts";
import type { Cache } from "../kube/cache/cache.ts";
import { type KubeObject, keyOf, refTo } from "../kube/metadata.ts";
import type { Resource } from "../kube/resource.ts";
import { type Service, services } from "../kube/services.ts";
import { isCniWorkload } from "../network/cni-settings.ts";
import type { Finding } from "../policy/decide.ts";
import type { Policy } from "../policy/policy.ts";
import { callsOf } from "../rules/calls.ts";
import { asScaleToZero } from "../rules/stops.ts";
import { cutsOff } from "../rules/worsenings.ts";
import type { Subject, Write } from "../rules/write.ts";
import type { Unknown } from "../util/fact.ts";
import type { Locate } from "../util/yaml/documents.ts";
import { withPreviousAddresses } from "./deletions.ts";
import { combine, type Judgement, judge } from "./judge.ts";
import { recordRepairs } from "./lifted-denials.ts";
import { unjudgedRegistrations } from "./self-registration.ts";
import { isJudged, SUBJECTS } from "./subjects.ts";

/** An object as a file gives it. */
export interface Manifest {
  readonly resource: Resource;
  readonly object: KubeObject;
  readonly locate: Locate;
  /** It has a UID, so it was read from a cluster. */
  readonly stored?: boolean;
  /** A redactor has hidden a field that rules read, so the object cannot be judged. */
  readonly redacted?: boolean;
}

export interface ApplyJudgement extends Judgement {
  /** How many of the objects are of a kind that rules judge. The others are only read by rules. */
  readonly checked: number;
  /** Whether requests would fail because of a webhook that the files hold or cut off, whatever the policy does about that. */
  readonly outage: boolean;
}

export interface State {
  readonly cluster: Cache;
  /** When a saved snapshot was taken. */
  readonly takenAt?: number | undefined;
  /** What a dump lacks. */
  readonly unknown?: readonly Unknown[];
}

/**
 * The time and policy by which to judge a saved cluster. The time is the snapshot's, or a pod that was starting then would
 * seem to have been failing ever since. Exemptions expire by today's clock.
 */
export function asOfSnapshot({ takenAt }: State, policy: Policy, now: number): { at: number; policy: Policy } {
  const exemptions = policy.exemptions.filter(({ expires }) => !expires || now < expires);
  return { at: Math.min(takenAt ?? now, now), policy: { ...policy, exemptions } };
}

/** Judges the manifests as one apply to the cluster, and leaves them in it. */
export function judgeApply(manifests: readonly Manifest[], state: State, given: Policy, now: number): ApplyJudgement {
  const { cluster } = state;
  const { at, policy } = asOfSnapshot(state, given, now);
  const changes = manifests.map(({ resource, object, locate }) => {
    const old = cluster.get(resource, keyOf(object));
    if (old) return { resource, object: asUpdated(resource, object, old), old, locate };
    const created = resource === services ? withPreviousAddresses(object as Service, cluster, at) : object;
    return { resource, object: created, old, locate };
  });
  const before = asIfWritten(
    cluster,
    changes.map(({ resource, object, old }) => ({ resource, object: old ?? object, removed: !old })),
  );
  const writes = changes.flatMap(({ resource, object, old, locate }) => {
    const subject = isCniWorkload(resource, object) ? "CniSettings" : SUBJECTS.get(resource);
    const operation = old ? "UPDATE" : "CREATE";
    const write = {
      subject,
      operation,
      ref: refTo(resource.kind, object),
      object,
      old,
      before,
      via: "file",
      at,
      today: now,
    };
    return subject ? { write: write as Write, resource, object, locate } : [];
  });
  recordRepairs(
    writes.map(({ write }) => write),
    cluster,
    policy,
    at,
  );
  for (const { resource, object } of changes) cluster.put(resource, object);

  const judged = writes.flatMap((each) => {
    if (each.write.subject === "CniSettings" || isJudged(each.resource)) return each;
    const write = asScaleToZero(each.write);
    return write ? { ...each, write } : [];
  });
  const judgements = judged.map(({ write, resource, object, locate }) => {
    // A folder may hold one object twice, as overlays do. Each is judged as if it were the one applied.
    cluster.put(resource, object);
    const { findings, ...rest } = judge(write, cluster, policy);
    const located = findings.map((finding) => ({ ...finding, location: locate(finding.field ?? []) }));
    return { ...rest, subject: write.subject, findings: located };
  });
  const unjudged = { findings: [], crashes: [], unknown: unjudgedRegistrations(manifests) };
  const world = { cluster, before, settings: policy.settings, now: at, today: now };
  const outage = judged.some(
    ({ write }) =>
      callsOf(write).some((call) => forecastOf(call, world).impact === "blocking") ||
      cutsOff(write, { ...world, couldNotCheck: () => {} }),
  );
  return { ...combine([...withoutMirroredFindings(judgements), unjudged]), checked: judgements.length, outage };
}

/** A mismatch of ranges has two sides. If the apply holds both, it is not reported again for the CNI's. */
function withoutMirroredFindings(judgements: readonly (Judgement & { readonly subject: Subject })[]): Judgement[] {
  const reported = judgements.flatMap(({ subject, findings }) => (subject === "CniSettings" ? [] : findings));
  const isNew = (finding: Finding): boolean => {
    const isSame = ({ rule, message, action }: Finding): boolean =>
      rule === finding.rule && message === finding.message && (action === finding.action || action === "deny");
    if (reported.some(isSame)) return false;
    reported.push(finding);
    return true;
  };
  return judgements.map((each) =>
    each.subject === "CniSettings" ? { ...each, findings: each.findings.filter(isNew) } : each,
  );
}

/** The object as the apiserver would store the update. It keeps an object's UID and time of creation. */
function asUpdated(resource: Resource, written: KubeObject, old: KubeObject): KubeObject {
  const identity = Object.entries(old.metadata).filter(([key]) => key === "uid" || key === "creationTimestamp");
  const updated = { ...written, metadata: { ...written.metadata, ...Object.fromEntries(identity) } };
  return resource === services ? withAddressesKept(updated as Service, old as Service) : updated;
}

/** A Service keeps its addresses, unless the update names others or needs none. */
function withAddressesKept(written: Service, old: Service): Service {
  const { type, clusterIP, clusterIPs, ipFamilies, ipFamilyPolicy = old.spec.ipFamilyPolicy } = written.spec;
  const setsNewAddresses = clusterIPs.length > 0 || (clusterIP !== "" && clusterIP !== old.spec.clusterIP);
  if (type === "ExternalName" || setsNewAddresses) return written;
  const families = ipFamilyPolicy === "SingleStack" ? 1 : 2;
  const kept = {
    clusterIP: old.spec.clusterIP,
    clusterIPs: old.spec.clusterIPs.slice(0, families),
    ipFamilies: ipFamilies.length > 0 ? ipFamilies : old.spec.ipFamilies.slice(0, families),
    ipFamilyPolicy,
  };
  return { ...written, spec: { ...written.spec, ...kept } };
}
