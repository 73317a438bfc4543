import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { namespaceStatus } from "../../../../src/kube/namespace-status.ts";
import { configuration, namespace, service, webhook } from "../../../manifests.ts";
import { reachguard } from "../reachguard.ts";

const SECRET = "hunter2";
const FAILED_CALL = `Internal error occurred: failed calling webhook "hook.example.com": failed to call webhook: Post "https://hook.example/${SECRET}?timeout=10s": dial tcp 10.0.0.1:443: connect: connection refused`;
const DENIAL = `admission webhook "keeper.example.com" denied the request: the password ${SECRET} is in use`;
const ERRORS = [
  FAILED_CALL,
  DENIAL,
  `failed calling webhook "hook.example.com": failed to call webhook: an error on the server ("${SECRET}") has prevented it`,
  `conversion webhook for example.com/v1, Kind=Shelf failed: ${SECRET}`,
  `metrics.k8s.io/v1beta1: an error on the server ("${SECRET}")`,
  "pods. has 2 resource instances",
  "example.com/cleanup in 1 resource instances",
];
const TYPES = ["DeletionDiscoveryFailure", "DeletionContentFailure", "ContentRemaining", "FinalizersRemaining"];

const statusOf = (messages: Record<string, string>) => ({
  conditions: Object.entries(messages).map(([type, message]) => ({
    type: `Namespace${type}`,
    status: "True",
    message,
  })),
});

test("of a namespace's conditions no free text is kept, and what is kept reads the same again", () => {
  const check = (type, errors) => {
    const kept = namespaceStatus(statusOf({ [type]: `Failed: ${errors.join(", ")}` }));
    expect(JSON.stringify(kept)).not.toContain(SECRET);
    expect(namespaceStatus(kept)).toEqual(kept);
  };
  fc.assert(fc.property(fc.constantFrom(...TYPES), fc.shuffledSubarray(ERRORS), check), { seed: 1, numRuns: 300 });
});

function run(args: string[], messages: Record<string, string>, ...others: object[]) {
  const folder = mkdtempSync(join(tmpdir(), "stuck-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const metadata = { name: "shop", deletionTimestamp: "2020-01-01T00:00:00Z" };
  const items = [{ ...namespace("shop"), metadata, status: statusOf(messages) }, ...others];
  writeFileSync(join(folder, "dump.json"), JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  return reachguard([...args, "--state", join(folder, "dump.json")]);
}

const on = (operation: string) => ({
  rules: [{ apiGroups: ["*"], apiVersions: ["*"], operations: [operation], resources: ["*"] }],
});
const REFUSED = { DeletionContentFailure: `Failed to delete all resource types, 1 remaining: ${FAILED_CALL}` };

test("a webhook that only the conditions accuse is suspected, and its namesake on CREATE is not", () => {
  const hooks = ["DELETE", "CREATE"].map((each) =>
    configuration(each.toLowerCase(), webhook("https://hook.example", on(each))),
  );
  const { stuckNamespaces, findings } = JSON.parse(run(["doctor", "-o", "json"], REFUSED, ...hooks).stdout);
  expect(stuckNamespaces).toMatchObject([
    { name: "shop", heldBy: [{ configuration: "delete", state: "suspected", cause: "connection-refused" }] },
  ]);
  const failing = findings.filter(({ cause }) => cause);
  expect(failing).toMatchObject([{ object: { name: "delete" }, proof: "suspected", action: "warn" }]);
});

test.each([
  ["a denial", { DeletionContentFailure: DENIAL }, 1, /held by webhook keeper\.example\.com \(it denies a deletion\)/],
  [
    "a finalizer",
    {
      ContentRemaining: "Some resources are remaining: pods. has 2 resource instances",
      FinalizersRemaining: `remaining: ${ERRORS[6]}`,
    },
    2,
    /wait for the finalizers example\.com\/cleanup.*kubectl get pods -n shop/s,
  ],
  [
    "an error of its own",
    { DeletionContentFailure: `etcd says ${SECRET}` },
    2,
    /names no known webhook.*kubectl describe/s,
  ],
])("why names %s, and advises no deletion", (_what, messages, status, text) => {
  const result = run(["why", "ns/shop"], messages);
  expect(result).toMatchObject({ status, stdout: expect.stringMatching(text) });
  expect(result.stdout).not.toMatch(new RegExp(`${SECRET}|kubectl (delete|patch)`));
});

test("NAMESPACE/SERVICE keeps its meaning where that Service exists", () => {
  const others = [service("ns/shop"), configuration("checker", webhook("ns/shop"))];
  const { stdout } = run(["why", "ns/shop"], REFUSED, ...others);
  expect(stdout).toContain("served by ns/shop:443");
  expect(stdout).not.toContain("Terminating");
});
