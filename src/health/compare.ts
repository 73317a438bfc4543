import { callersOfService, type RegisteredCaller } from "../calls/registered-callers.ts";
import { forWording } from "../kube/cache/views.ts";
import { tunnelNameOf } from "../network/platforms/konnectivity.ts";
import { breakageOf } from "./checks/breakage.ts";
import type { BackendFacts } from "./facts.ts";
import { cannotCall, type Fault, faultOf } from "./fault.ts";
import { type CallerHealth, healthOf, withFaults } from "./health.ts";
import type { Simulation } from "./simulate.ts";
import type { World } from "./world.ts";

/** A caller to which a change brings a new fault. That is the first of `to.faults`. */
export interface Worsening {
  readonly caller: RegisteredCaller;
  readonly from: CallerHealth;
  readonly to: CallerHealth;
  readonly fault: Fault;
}

export function isRemoval({ cause }: Fault): boolean {
  return cause === "service-missing" || cause === "port-missing";
}

/** The callers whose health the simulated changes worsen. One that the same changes register had none to lose. */
export function compare(before: World, after: Simulation, couldNotCheck: BackendFacts["couldNotCheck"]): Worsening[] {
  const existed = (caller: RegisteredCaller, key: string): boolean =>
    callersOfService(before.cluster, key).some(({ backend }) => backend.key === caller.backend.key);
  return after.affected
    .flatMap((key) => callersOfService(after.cluster, key).filter((caller) => !caller.isUnused && existed(caller, key)))
    .flatMap((caller) => {
      // Neither state as a whole is proof: only the one new fault is.
      const [from, to] = forWording(after.cluster, () => [healthOf(caller, before), healthOf(caller, after)] as const);
      const fault = newFault(from, to, after, couldNotCheck);
      return fault ? { caller, from, to: withFaults(to, [fault]), fault } : [];
    });
}

/** Evidence that the change has made stale brings suspicions back, so only what the change itself did is a new fault. */
function newFault(
  from: CallerHealth,
  to: CallerHealth,
  { before, cluster, cutsTunnel }: Simulation,
  couldNotCheck: BackendFacts["couldNotCheck"],
): Fault | undefined {
  const removal = to.faults.find(isRemoval);
  if (removal) return from.faults.some(isRemoval) ? undefined : { ...removal, proof: "proven" };
  const target = from.caller.backend.service;
  // EndpointSlices follow the pods, so a backend that lacks only those can still lose its Ready pods.
  const isDown = from.state === "down" && from.faults[0]?.cause !== "no-endpoints";
  if (!target || isDown || from.probeResult?.state === "unreachable") return undefined;
  const breakage = breakageOf(target, { before, after: cluster }, couldNotCheck);
  if (breakage) return { ...breakage, ...cannotCall(target, breakage.why) };
  if (!cutsTunnel || from.state === "down") return undefined;
  return faultOf("tunnel", target, { why: `its calls go through ${tunnelNameOf(before)}, and no agent is left` });
}
