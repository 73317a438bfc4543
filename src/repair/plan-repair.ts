import pMap from "p-map";
import { callersOfService, type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import type { Api } from "../client/api.ts";
import { audit } from "../engine/audit.ts";
import { combine } from "../engine/judge.ts";
import { keyOf } from "../kube/metadata.ts";
import type { ClusterView } from "../kube/resource.ts";
import { serviceKey } from "../kube/service-reference.ts";
import { clusterIPsOf, type Service, services } from "../kube/services.ts";
import { offerFor } from "../network/free-addresses.ts";
import { routedOf, unroutedOf } from "../network/routing.ts";
import { BASELINE } from "../policy/bundles.ts";
import type { Finding } from "../policy/decide.ts";
import type { Policy } from "../policy/policy.ts";
import { covers, exemptionsInForce } from "../policy/policy.ts";
import { InputError } from "../util/input-error.ts";
import { formatAddress } from "../util/net/address.ts";
import { didYouMean } from "../util/text/nearest.ts";
import type { Backup } from "./backup.ts";
import { obstacleTo } from "./obstacles.ts";
import {
  byUrgency,
  interruptedIn,
  type Move,
  type Note,
  noteOn,
  type Plan,
  staying,
  type WebhookChange,
} from "./plan.ts";
import { keyOfSaved, type MovingService, type SavedService, saveService } from "./saved-service.ts";

const MAX_CONCURRENT_READS = 8;

const NAME_THE_RANGE =
  "Without it, `fix` cannot tell which Services are unrouted. Set network.routedServiceCIDRs in a --policy file or, under " +
  "OVN-Kubernetes, give --routes the output of `ip route` on a control-plane node.";

const FULL = "The routed range has no free address for it. Widen that range.";
const DELETED_SINCE = "Someone else has deleted it since the backup, so it is not created again.";
const MAYBE_DELETED_SINCE =
  "It does not exist, and a backup of release 0.2 does not say who deleted it. To create it again, use --undo.";

export interface RepairRequest {
  readonly api: Api;
  readonly cluster: ClusterView;
  readonly policy: Policy;
  /** Names of webhooks, or of whole configurations, to set to `failurePolicy: Ignore`. */
  readonly ignore: readonly string[];
  /** The backup of an earlier run, which this one finishes. Nothing that it lacks is changed. */
  readonly resumed?: Backup | undefined;
}

/** Works out what to change. It only reads. */
export async function planRepair(request: RepairRequest): Promise<Plan> {
  const { api, cluster, policy } = request;
  const webhooks = webhooksToIgnore(request);
  const { moves, left } = await planMoves(request, webhooks);
  // A team's own rule actions do not make a range any more routed.
  const { findings } = combine(audit(cluster, { ...BASELINE, settings: policy.settings }, api.now()));
  const routed = routedOf(cluster, "IPv4", policy.settings.routedServiceCIDRs);
  return {
    lastingFixes: findings
      .filter(({ rule }) => rule === "service-range-unrouted")
      .map(({ message, fix, lastingFix = fix }) => ({ subject: message, text: lastingFix })),
    webhooks,
    moves,
    left: [...left, ...waysOut(findings, moves, webhooks)],
    unknown:
      routed.known || moves.length > 0
        ? []
        : [{ subject: `The routed Service range: ${routed.reason}`, text: NAME_THE_RANGE }],
  };
}

function webhooksToIgnore({ cluster, ignore, resumed }: RepairRequest): WebhookChange[] {
  const entries = registeredCallers(cluster).filter(({ webhook }) => webhook);
  const namesOf = ({ owner, webhook }: RegisteredCaller): string[] => [owner.name, webhook?.name ?? ""];
  const known = entries.flatMap(namesOf);
  for (const name of ignore.filter((each) => !known.includes(each))) {
    throw new InputError(
      `no webhook or configuration is named "${name}"${known.length > 0 ? `; ${didYouMean(name, known)}` : ""}`,
    );
  }
  const isSaved = ({ owner, webhook }: RegisteredCaller): boolean =>
    (resumed?.webhooks ?? []).some(
      (each) => each.kind === owner.kind && each.configuration === owner.name && each.webhook === webhook?.name,
    );
  const chosen = entries.filter(
    (entry) => entry.failClosed && (isSaved(entry) || namesOf(entry).some((name) => ignore.includes(name))),
  );
  if (resumed && !chosen.every(isSaved)) {
    throw new InputError("that backup does not hold the webhook to ignore; name a new file with --backup");
  }
  return chosen.map(({ owner, webhook, blocks }) => ({
    kind: owner.kind,
    configuration: owner.name,
    webhook: webhook?.name ?? "",
    failurePolicy: "Ignore",
    writes: blocks,
  }));
}

/** Only where the apiserver cannot reach the address. Other CNIs usually still carry it, so no interruption is worth it. */
function needsMove(service: Service, { cluster, policy }: RepairRequest): boolean {
  return unroutedOf(cluster, service, policy.settings.routedServiceCIDRs).some(
    ({ routed }) => routed.binding === "full",
  );
}

async function planMoves(
  request: RepairRequest,
  ignored: readonly WebhookChange[],
): Promise<Pick<Plan, "moves" | "left">> {
  const { api, cluster, resumed } = request;
  const unrouted = cluster.list(services).filter((service) => needsMove(service, request));
  const inBackup = new Set(resumed?.services.map(keyOfSaved));
  const others = unrouted.filter((service) => !inBackup.has(keyOf(service)));
  const fresh = await pMap(others, (service) => saveService(api, service), { concurrency: MAX_CONCURRENT_READS });

  const reserved = new Set<string>();
  const moves: Move[] = [];
  const left: Note[] = [];
  const add = (saved: SavedService, obstacle: string | undefined, interrupted?: MovingService): void => {
    const move = obstacle ? undefined : moveOf(saved, request, reserved);
    if (!move) left.push(noteOn(saved, obstacle ?? FULL));
    if (move) moves.push({ ...move, interrupted });
    else if (interrupted) moves.push(staying(interrupted, isPresent(saved)));
  };
  const isPresent = (saved: SavedService): boolean => {
    const live = cluster.get(services, keyOfSaved(saved));
    return live !== undefined && !live.metadata.deletionTimestamp;
  };
  const ignoredNames = ignored.map(({ webhook }) => webhook);
  const obstacleOf = async (saved: SavedService): Promise<string | undefined> =>
    exemptionOf(saved, request) ?? obstacleTo(api, saved.service, cluster, ignoredNames);
  const unmoved = new Set(unrouted.map(keyOf));
  const takeUp = async (backup: Backup, saved: SavedService): Promise<void> => {
    const interrupted = interruptedIn(backup, saved);
    if (isPresent(saved)) add(saved, unmoved.has(keyOfSaved(saved)) ? await obstacleOf(saved) : undefined, interrupted);
    // Nothing may keep a Service that `fix` deleted from coming back.
    else if (interrupted && interrupted === backup.moving) add(saved, undefined, interrupted);
    else left.push(noteOn(saved, backup.state ? DELETED_SINCE : MAYBE_DELETED_SINCE));
  };
  if (resumed) for (const saved of resumed.services) await takeUp(resumed, saved);
  const notSaved = resumed && "It is not in this backup. Run `fix` again with a new --backup file.";
  for (const saved of fresh.filter((each) => each !== undefined)) add(saved, (await obstacleOf(saved)) ?? notSaved);
  return { moves: moves.sort(byUrgency(resumed)), left };
}

function exemptionOf({ service }: SavedService, { api, policy }: RepairRequest): string | undefined {
  const inForce = exemptionsInForce(policy, "service-ip-unrouted", () => api.now());
  const exemption = inForce.find((each) => covers(each, service.metadata));
  return exemption && `The policy exempts it: ${exemption.reason}`;
}

/** Undefined if there is no free address. Those that it takes are added to `reserved`. */
function moveOf(saved: SavedService, request: RepairRequest, reserved: Set<string>): Move | undefined {
  const { cluster, policy } = request;
  const key = keyOfSaved(saved);
  const live = cluster.get(services, key);
  const service = live ?? services.read(saved.service);
  const declared = policy.settings.routedServiceCIDRs;
  const unrouted = unroutedOf(cluster, service, declared).map(({ address }) => address.family);
  const pick = (): string[] | undefined => {
    const addresses = clusterIPsOf(service).map((address) =>
      unrouted.includes(address.family) ? offerFor(cluster, key, address.family, declared, reserved) : address,
    );
    if (!addresses.every((address) => address !== undefined)) return undefined;
    const picked = addresses.map(formatAddress);
    for (const address of picked) reserved.add(address);
    return picked;
  };
  const clusterIPs = pick();
  if (!clusterIPs) return undefined;
  return {
    saved,
    clusterIPs,
    isReturn: false,
    pickOthers: pick,
    progress: !live || live.metadata.deletionTimestamp ? "deleted" : unrouted.length > 0 ? "pending" : "moved",
    backendOf: [...new Set(callersOfService(cluster, key).map(({ webhook, owner }) => webhook?.name ?? owner.name))],
  };
}

/** Offers the way out for each fail-closed webhook that will still be dead after the repair. */
function waysOut(findings: readonly Finding[], moves: readonly Move[], ignored: readonly WebhookChange[]): Note[] {
  const moved = new Set(moves.map(({ saved }) => keyOfSaved(saved)));
  return findings
    .filter(({ rule, proof }) => rule === "webhook-unreachable" && proof === "proven")
    .flatMap(({ callers = [], message, fix, object, cause }) =>
      callers.flatMap(({ failClosed, webhook, backend, blocks }) => {
        const isRepaired = cause === "service-ip-unrouted" && backend.service && moved.has(serviceKey(backend.service));
        if (!failClosed || !webhook || isRepaired || ignored.some((each) => each.webhook === webhook.name)) return [];
        return {
          subject: `Webhook ${webhook.name} in ${object.kind} ${object.name}`,
          text: `${message} ${fix} Until then, --ignore-webhook ${webhook.name} lets ${blocks} pass unchecked.`,
        };
      }),
    );
}
