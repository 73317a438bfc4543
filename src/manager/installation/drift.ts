import { isDeepStrictEqual } from "node:util";
import { type Api, hasStatus } from "../../client/api.ts";
import { annotationsUnder } from "../../kube/metadata.ts";
import { ALLOCATION, GROUP, GUARD } from "../../kube/names.ts";
import { fields, list, number, text, textOrEmpty, texts, withDefault } from "../../util/decode.ts";
import { matchingFields, narrowedField, readMatching } from "./matching.ts";

/** The annotation in which the chart repeats what it installed: the configuration's own entries, and the gate. */
export const INSTALLED = `${GROUP}/installed`;

const ADMISSION = "/apis/admissionregistration.k8s.io/v1";

const PLURALS: Readonly<Record<string, string>> = {
  ValidatingWebhookConfiguration: "validatingwebhookconfigurations",
  MutatingWebhookConfiguration: "mutatingwebhookconfigurations",
  ValidatingAdmissionPolicy: "validatingadmissionpolicies",
  ValidatingAdmissionPolicyBinding: "validatingadmissionpolicybindings",
};

const readEntry = fields({
  name: textOrEmpty,
  ...matchingFields,
  clientConfig: fields({
    url: text,
    service: fields({ namespace: text, name: text, port: withDefault(number, 443), path: text }),
    caBundle: text,
  }),
});
type InstalledWebhook = ReturnType<typeof readEntry>;

const readConfiguration = fields({
  metadata: fields({ annotations: annotationsUnder(INSTALLED) }),
  webhooks: list(readEntry),
});

/** A policy or a binding. The fields of the other kind read as empty. */
const readGateObject = fields({
  kind: textOrEmpty,
  metadata: fields({ name: textOrEmpty }),
  spec: fields({
    matchConstraints: readMatching,
    matchConditions: matchingFields.matchConditions,
    matchResources: readMatching,
    policyName: text,
    paramRef: fields({ name: text }),
    validationActions: texts,
  }),
});
type GateObject = ReturnType<typeof readGateObject>;

const readInstalled = fields({ webhooks: list(readEntry), gate: list(readGateObject) });

export interface DriftOptions {
  readonly mutating: boolean;
}

/** What was removed from the guard's webhook configurations and its gate, or narrowed there, since they were installed. */
export async function findDrift(api: Api, { mutating }: DriftOptions): Promise<string[]> {
  const phases = mutating ? ["Validating", "Mutating"] : ["Validating"];
  const found = await Promise.all(phases.map((phase) => driftFrom(api, `${phase}WebhookConfiguration`)));
  return found.flat();
}

async function driftFrom(api: Api, kind: string): Promise<string[]> {
  const name = kind === "MutatingWebhookConfiguration" ? ALLOCATION : GUARD;
  const stored = await get(api, kind, name);
  // The apiserver did call the guard, so it has a configuration of another name, or one from its own disk.
  if (!stored) return [];
  const { metadata, webhooks } = readConfiguration(stored);
  const installed = parseInstalled(metadata.annotations[INSTALLED]);
  if (!installed) return [`${kind} ${name} has no valid annotation ${INSTALLED} to check its entries against`];
  const ofEntries = installed.webhooks.flatMap((entry) => {
    const drift = driftOfEntry(entry, webhooks);
    return drift ? `the entry ${entry.name} of ${kind} ${name} ${drift}` : [];
  });
  const ofGate = installed.gate.map(async (object) => {
    const actual = await get(api, object.kind, object.metadata.name);
    const drift = actual ? driftOfGateObject(object.spec, readGateObject(actual).spec) : "is missing";
    return drift ? `${object.kind} ${object.metadata.name} ${drift}` : [];
  });
  return [...ofEntries, ...(await Promise.all(ofGate)).flat()];
}

function parseInstalled(json = ""): ReturnType<typeof readInstalled> | undefined {
  try {
    return readInstalled(JSON.parse(json));
  } catch {
    return undefined;
  }
}

async function get(api: Api, kind: string, name: string): Promise<unknown> {
  try {
    return await api.call("GET", `${ADMISSION}/${PLURALS[kind]}/${name}`);
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

function driftOfEntry(installed: InstalledWebhook, entries: readonly InstalledWebhook[]): string | undefined {
  const actual = entries.find(({ name }) => name === installed.name);
  if (!actual) return "is missing";
  const field = narrowedField(installed, actual);
  if (field) return `is narrowed by its ${field}`;
  // The dry run shows that the entry for Services reaches the guard. The others do if they call it in the same way.
  const tested = entries.find(({ rules }) => rules.some(({ resources }) => resources.includes("services"))) ?? actual;
  return isDeepStrictEqual(actual.clientConfig, tested.clientConfig)
    ? undefined
    : `has a clientConfig unlike that of ${tested.name}`;
}

function driftOfGateObject(installed: GateObject["spec"], actual: GateObject["spec"]): string | undefined {
  const matchingOf = (spec: GateObject["spec"]) => ({
    ...spec.matchConstraints,
    matchConditions: spec.matchConditions,
  });
  const field =
    narrowedField(matchingOf(installed), matchingOf(actual)) ??
    narrowedField(installed.matchResources, actual.matchResources);
  if (field) return `is narrowed by its ${field}`;
  const lost = installed.validationActions.find((action) => !actual.validationActions.includes(action));
  if (lost) return `has lost its action ${lost}`;
  const isSame = actual.policyName === installed.policyName && actual.paramRef.name === installed.paramRef.name;
  return isSame ? undefined : "names another policy or parameter";
}
