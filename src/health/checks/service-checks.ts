import { isServiceMissing } from "../../kube/services.ts";
import { isAdmission } from "../../rules/calls.ts";
import { type Check, ofService } from "../facts.ts";
import { addressUnrouted, noEndpoints, portMissing, serviceMissing } from "./object-faults.ts";
import { wrongType } from "./platform-faults.ts";
import { targetPortUnnamed } from "./port-faults.ts";
import { figureOf } from "./probed.ts";

/** In admission the Service may be the next object of the same apply, so its absence proves nothing. */
export const serviceExists: Check = ({ target, service, write, context: { cluster } }) => {
  if (!target || service) return undefined;
  return {
    fault: !isAdmission(write) && isServiceMissing(cluster, target) ? serviceMissing(target, cluster) : undefined,
  };
};

/** In admission the same apply may yet add the port. */
export const portExists: Check = ofService(({ target, service, write }) => {
  if (service.spec.type === "ExternalName" || service.spec.ports.some(({ port }) => port === target.port))
    return undefined;
  return { fault: isAdmission(write) ? undefined : portMissing(target, service) };
});

/** The apiserver connects only to the Service's primary address. */
export const addressRouted: Check = ofService(({ target, service: { spec }, probeResult, context }) => {
  const fault = probeResult?.despiteRoute
    ? undefined
    : addressUnrouted(target, spec.clusterIPs[0] ?? spec.clusterIP, context);
  return fault && { fault: { ...fault, figure: probeResult && figureOf(probeResult) } };
});

/** The apiserver refuses a Service of the wrong type before it looks for endpoints, so that is the cause if both hold. */
export const endpointsReady: Check = ofService((facts) => {
  const { target, service, endpoints, probeResult, write, context } = facts;
  if (endpoints.length > 0 || probeResult?.cause === "service-type") return undefined;
  const fault = noEndpoints(target, service, write, context);
  if (!fault) return undefined;
  const ofType = probeResult ? undefined : wrongType(facts);
  if (ofType) return { fault: { ...ofType, evidence: [...ofType.evidence, "it also has no ready endpoint"] } };
  const unnamed = targetPortUnnamed(facts);
  return { fault: unnamed?.proof === "proven" ? unnamed : fault };
});
