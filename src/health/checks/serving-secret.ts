import { type MountedSecret, mountedSecrets } from "../../evidence/mounted-secrets.ts";
import { forWording } from "../../kube/cache/views.ts";
import { keyOf } from "../../kube/metadata.ts";
import type { Pod } from "../../kube/pods.ts";
import { listed } from "../../util/text/phrases.ts";
import { shellCommand } from "../../util/text/shell.ts";
import type { BackendFacts } from "../facts.ts";
import type { Fault } from "../fault.ts";
import { dateOf } from "./ca-bundle.ts";
import { afterOwnNamespace, rolloutCommand } from "./pod-state.ts";

/** Makes the fix of a certificate fault name the Secret, and the restart that loads it. */
export function withServingSecret(fault: Fault, facts: BackendFacts): Fault {
  if (!fault.cause.startsWith("certificate-")) return fault;
  const isExpired = fault.cause === "certificate-expired";
  return forWording(facts.cluster, () => {
    const mounts = facts.endpoints.flatMap(({ pod }) => {
      const mounted = pod && facts.cluster.get(mountedSecrets, keyOf(pod));
      return mounted ? { pod, startedAt: mounted.startedAt, secrets: likeliestOf(mounted.secrets) } : [];
    });
    for (const { pod, startedAt, secrets } of mounts) {
      const renewed = secrets.find(({ writtenAt }) => writtenAt && startedAt && writtenAt > startedAt);
      if (!renewed?.writtenAt || !startedAt) continue;
      const secret = `Secret ${pod.metadata.namespace}/${renewed.name}`;
      const dates = `pod ${keyOf(pod)} started on ${dateOf(startedAt)}, and its ${secret} was renewed on ${dateOf(renewed.writtenAt)}`;
      const stale = `The pod started before its ${secret} was renewed, and may still serve the old certificate.`;
      const fix = [...(isExpired ? [] : [fault.fix]), stale, restartOf(pod, facts)].join(" ");
      return { ...fault, evidence: [...fault.evidence, dates], fix };
    }
    const [first] = mounts;
    if (!first?.secrets.length) return fault;
    if (isExpired) return { ...fault, fix: `${renewalOf(first.pod, first.secrets)} ${restartOf(first.pod, facts)}` };
    if (first.secrets.every(({ writtenAt }) => writtenAt)) return fault;
    const doubt = `Or the pod started before its Secret ${listed(first.secrets.map(({ name }) => name))} was renewed.`;
    return { ...fault, fix: `${fault.fix} ${doubt} ${restartOf(first.pod, facts)}` };
  });
}

/** A pod may mount other Secrets too, and only the metadata can tell them apart. */
function likeliestOf(secrets: readonly MountedSecret[]): readonly MountedSecret[] {
  const issued = secrets.filter(({ certificate }) => certificate);
  const named = secrets.filter(({ name }) => /tls|cert/.test(name));
  return [issued, named].find((some) => some.length > 0) ?? secrets;
}

function renewalOf({ metadata: { namespace } }: Pod, secrets: readonly MountedSecret[]): string {
  const names = listed(secrets.map(({ name }) => `${namespace}/${name}`));
  const renew = `Renew the certificate in ${secrets.length > 1 ? "one of the Secrets" : "the Secret"} ${names}.`;
  const certificate = secrets[0]?.certificate;
  if (!certificate) return renew;
  const describe = shellCommand`kubectl describe certificates.cert-manager.io -n ${namespace} ${certificate}`;
  return `${renew} \`${describe}\` says why cert-manager has not renewed the Certificate ${namespace}/${certificate}.`;
}

function restartOf(pod: Pod, { backend, cluster }: BackendFacts): string {
  const restart = rolloutCommand("restart", pod);
  const fix = `Restart the pod, so that it loads the new one${restart ? `: \`${restart}\`` : ""}.`;
  return afterOwnNamespace(fix, backend, cluster);
}
