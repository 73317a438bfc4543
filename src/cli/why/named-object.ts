import { interceptedWrite } from "../../calls/interception.ts";
import { labelsOfNamespace, mayMatch } from "../../calls/matching.ts";
import { type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import { hasStatus } from "../../client/api.ts";
import { pathTo } from "../../client/discovery.ts";
import type { PastedText } from "../../evidence/error-text.ts";
import { terminatingNamespaces } from "../../evidence/stuck-namespaces.ts";
import { suspectsFor } from "../../health/stuck-namespaces.ts";
import { type KindName, parseKindName } from "../../kube/kind-name.ts";
import { namespaces, pods } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import type { Labels } from "../../kube/selector.ts";
import { services } from "../../kube/services.ts";
import { apiServices, customResourceDefinitions, webhookConfigurations } from "../../kube/webhooks.ts";
import { workloads } from "../../kube/workloads.ts";
import { fields, text, textMap } from "../../util/decode.ts";
import { InputError } from "../../util/input-error.ts";
import { didYouMean } from "../../util/text/nearest.ts";
import { messageOf } from "../../util/text/printable.ts";
import { whyUnlisted } from "../read-cluster.ts";
import { type Question, questionOfText } from "./question.ts";
import { callersFor } from "./resolve.ts";
import { type Destination, fileObjectOf, tryObjects } from "./try-file.ts";
import { questionOfWrites } from "./workload-question.ts";
import { createdFor, replacementOf } from "./workload-writes.ts";

// `why KIND/NAME`: starts from a workload, a pod or a namespace that is stuck.

const STARTING_POINTS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "Pod", "Namespace"];
const NOTHING: Question = { callers: [], answers: [], unknown: [], errors: [] };

/** `deploy/web` may also be the Service `web` in the namespace `deploy`, which comes first. */
function objectNamedBy({ mentions: [mention] }: PastedText, cluster: ClusterView): KindName | undefined {
  if (mention?.kind !== "name") return undefined;
  if (callersFor(cluster, mention).length > 0 || cluster.get(services, mention.name)) return undefined;
  const object = parseKindName(mention.name);
  return object && STARTING_POINTS.includes(object.kind) ? object : undefined;
}

/** The question that the words ask of a live cluster. */
export async function questionOfWords(words: PastedText, live: Destination): Promise<Question> {
  const { api, cluster, namespace = "default" } = live;
  const object = objectNamedBy(words, cluster);
  if (!object || (await isService(words, live))) return questionOfText(cluster, words);
  if (object.kind === "Namespace") return questionOfNamespace(cluster, object.name);

  const { kind, apiVersion, plural, name } = object;
  const stored = await api.call("GET", pathTo({ apiVersion, resource: plural }, namespace, name)).catch((error) => {
    throw new InputError(hasStatus(error, 404) ? describeMissing(object, namespace) : messageOf(error));
  });
  const { labels, deletionTimestamp } = readMetadata(stored).metadata;
  const manifests = kind === "Pod" ? [replacementOf(stored)] : createdFor(stored as object);
  const question = questionOfWrites(cluster, await tryObjects(manifests.map(fileObjectOf), live));
  if (kind !== "Pod" || !deletionTimestamp) return question;
  return { ...question, callers: [...new Set([...question.callers, ...calledOnDeletion(cluster, namespace, labels)])] };
}

/** The same of a saved cluster, to which no dry run can be sent. */
export function questionOfSavedWords(words: PastedText, cluster: ClusterView, namespace = "default"): Question {
  const object = objectNamedBy(words, cluster);
  if (!object) return questionOfText(cluster, words);
  if (object.kind === "Namespace") return questionOfNamespace(cluster, object.name);

  const key = `${namespace}/${object.name}`;
  const resource = workloads.find(({ kind }) => kind === object.kind);
  if (!resource && object.kind !== "Pod") throw new InputError(`a saved cluster holds no ${object.plural}`);
  const template = resource ? cluster.get(resource, key)?.spec.template : cluster.get(pods, key);
  if (!template) throw new InputError(describeMissing(object, namespace));
  const group = { namespace, labels: template.metadata.labels };
  const callers = registeredCallers(cluster).filter(
    ({ webhook }) => webhook && interceptedWrite(webhook, group, cluster),
  );
  const reason = `the saved cluster holds no webhook that selects the pods of ${object.kind} ${key}`;
  return { ...NOTHING, callers, unknown: callers.length > 0 ? [] : [{ subject: key, reason }] };
}

const readMetadata = fields({ metadata: fields({ labels: textMap, deletionTimestamp: text }) });

/** Only the Services around a backend are ever listed. */
async function isService({ mentions }: PastedText, { api }: Destination): Promise<boolean> {
  const [namespace, name] = mentions[0]?.name.split("/") ?? [];
  return (await api.send("GET", pathTo({ apiVersion: "v1", resource: "services" }, namespace, name))).status === 200;
}

function describeMissing({ kind, name }: KindName, namespace: string): string {
  return `there is no ${kind} "${name}" in the namespace ${namespace}; name another with -n`;
}

/** The kubelet ends a pod's deletion with a DELETE of its own. */
function calledOnDeletion(cluster: ClusterView, namespace: string, labels: Labels): RegisteredCaller[] {
  const namespaceLabels = labelsOfNamespace(cluster, namespace);
  const request = {
    operation: "DELETE",
    apiVersion: "v1",
    resource: "pods",
    namespaced: true,
    labels,
    namespaceLabels,
  };
  return registeredCallers(cluster).filter(
    ({ webhook, failClosed }) => webhook && failClosed && mayMatch(webhook, request),
  );
}

function questionOfNamespace(cluster: ClusterView, name: string): Question {
  const terminating = terminatingNamespaces(cluster).find((each) => each.name === name);
  if (terminating) {
    const callers = terminating.holders.map(({ caller }) => caller);
    const reason = whyUnlisted(cluster, [...webhookConfigurations, customResourceDefinitions, apiServices]);
    const unknown = reason ? [{ subject: `what holds namespace ${name}`, reason }] : [];
    return { ...NOTHING, callers, unknown, suspects: suspectsFor(terminating, cluster), terminating: name };
  }
  if (!cluster.get(namespaces, name)) {
    const known = cluster.list(namespaces).map(({ metadata }) => metadata.name);
    const nearest = known.length > 0 ? `; ${didYouMean(name, known)}` : "";
    throw new InputError(whyUnlisted(cluster, [namespaces]) ?? `there is no namespace "${name}"${nearest}`);
  }
  const verdict = { status: "passed", text: `Namespace ${name} is not being deleted, so nothing holds it.` } as const;
  const notes = ["If its deletion is refused, or a write in it fails, give that error to `reachguard why`."];
  return { ...NOTHING, answers: [{ verdict, notes, wayOut: [] }] };
}
