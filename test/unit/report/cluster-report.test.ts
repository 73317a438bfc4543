import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { failureWith } from "../../../src/evidence/call-failure.ts";
import { nodePairResults } from "../../../src/evidence/node-pair-results.ts";
import { updateSurvey } from "../../../src/evidence/probe-results.ts";
import { networkPolicies } from "../../../src/kube/network-policies.ts";
import { webhookConfigurations } from "../../../src/kube/webhooks.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { exitStatusOfAnswers } from "../../../src/report/answers.ts";
import { exitStatus } from "../../../src/report/report.ts";
import { parseCidr } from "../../../src/util/net/cidr.ts";
import { RangeSet } from "../../../src/util/net/range-set.ts";
import { shellWord } from "../../../src/util/text/shell.ts";
import { certificate } from "../../e2e/backends.ts";
import { configuration, MISMATCHED, service, webhook } from "../../manifests.ts";
import { policyWith } from "../../ranges/world.ts";
import { listedCluster } from "../state.ts";
import { called, doctorOn, hook, NOW, probed, rendered, whyOn } from "./clusters.ts";

const DOWN = {
  state: "unreachable",
  cause: "connection-refused",
  proven: true,
  message: "Nothing listens.",
  fix: "Listen.",
};
const impacts = (report) => JSON.parse(rendered(report, "json")).findings.map(({ impact }) => impact);
const opening = (report) => rendered(report).split("\n\n")[0].split("\n");

describe("impact", () => {
  const down = (fields = {}, result = {}) => probed(listedCluster(hook("a", fields)), "a", { ...DOWN, ...result });
  const exempt = {
    ...BASELINE,
    exemptions: [{ rules: ["webhook-unreachable"], namespaces: ["*"], names: ["*"], reason: "known" }],
  };

  test.each([
    ["a fail-closed webhook", down(), BASELINE, "blocking", 1],
    ["the same in audit mode", down(), { ...BASELINE, mode: "audit" }, "blocking", 1],
    ["the same when it is exempt", down(), exempt, "blocking", 1],
    ["a fail-open webhook", down({ failurePolicy: "Ignore" }), BASELINE, "skipped", 0],
    ["a suspicion", down({}, { proven: false }), BASELINE, "none", 0],
  ])("of %s", (_what, cluster, policy, impact, status) => {
    const report = doctorOn(cluster, policy);
    expect(impacts(report)).toEqual([impact]);
    expect(exitStatus(report, "outage")).toBe(status);
  });

  test.each([
    [-1, "blocking"],
    [5, "none"],
  ])("of a CA that expires in %d days, though it only warns", (days, impact) => {
    const fromToday = (NOW - Date.now()) / 86_400_000 + days;
    const { caBundle } = certificate(["a.example"], [fromToday - 100, fromToday]);
    const { findings } = doctorOn(listedCluster(hook("a", { caBundle })));
    expect(findings).toMatchObject([{ rule: "webhook-certificate-expiring", action: "warn", impact }]);
  });

  test("a rule that is off gives no finding, and still no all-clear", () => {
    const policy = policyWith({}, { "webhook-unreachable": "off" });
    expect(doctorOn(down(), policy).findings).toEqual([]);
    expect(opening(doctorOn(down(), policy))[1]).toBe("✗ Writes fail now, because of webhook a.example.com.");
    expect(exitStatusOfAnswers(whyOn(down(), "a", { policy }).answers)).toBe(1);
  });
});

describe("doctor", () => {
  test("opens with the cluster, and each tick says what was tested", () => {
    const cluster = listedCluster(hook("a"), hook("b"), hook("c"));
    probed(called(cluster, "a", { state: "passed" }), "b");
    const report = doctorOn(cluster);
    expect(opening(report)).toEqual([
      "Context prod, Kubernetes v1.34.3, at 2027-01-05T09:30:00Z",
      "? No write is known to fail. Of 3 webhooks, a real call passed for 1, only the path was tested for 1 and nothing was probed for 1.",
    ]);
    expect(rendered(report).match(/^ {2}[✓?] \w → .*/gm)).toEqual([
      "  ✓ a → https://a.example: a real call passed",
      "  ✓ b → https://b.example: only the path was tested",
      "  ? c → https://c.example: not probed",
    ]);
    expect(JSON.parse(rendered(report, "json")).cluster).toEqual({
      context: "prod",
      version: "v1.34.3",
      time: "2027-01-05T09:30:00Z",
    });
  });

  test("gives no all-clear if it cannot see the webhooks", () => {
    const cluster = listedCluster();
    for (const resource of webhookConfigurations)
      cluster.markUnsynced(resource, `reading ${resource.id} is forbidden`, "forbidden");
    expect(rendered(doctorOn(cluster))).toContain("? Whether webhooks block writes is not known");
    expect(rendered(doctorOn(cluster))).not.toMatch(/✓|No findings/);
  });

  test("says once what a snapshot lacks, and does not take back an outage that it has found", () => {
    const cluster = probed(listedCluster(hook("a")), "a", DOWN);
    const mutating = webhookConfigurations.find(({ kind }) => kind.startsWith("Mutating"));
    for (const resource of [mutating, networkPolicies]) cluster.markNotSaved(resource);
    const text = rendered(doctorOn(cluster));
    expect(text).toMatch(/✗ Writes fail now.*\n\? Whether other webhooks block writes/);
    expect(text.match(/the saved snapshot does not hold them/g)).toHaveLength(1);
  });

  test("a crashed rule exits 2, unless something is denied", () => {
    const crashes = [{ rule: "range-overlap", error: "oops" }];
    expect(exitStatus({ findings: [{ action: "warn" }], crashes })).toBe(2);
    expect(exitStatus({ findings: [{ action: "deny" }], crashes })).toBe(1);
    expect(rendered({ findings: [], unknown: [], crashes })).not.toContain("No findings");
  });

  const headings = (report) => rendered(report).match(/^[✗!] \w+ \S+(?= {2})/gm);

  test("a node whose pods are cut off is one entry with its webhooks, and another fault is another", () => {
    const cluster = listedCluster(hook("a"), hook("b"), hook("c"));
    updateSurvey(cluster, { nodes: [{ name: "w2", state: "pods-unreachable", from: "cp", podsTried: 2 }] });
    const behindNode = { ...DOWN, cause: "pod-network", hops: [{ label: "node w2 192.168.29.20", passed: true }] };
    probed(probed(probed(cluster, "a", behindNode), "b", behindNode), "c", DOWN);
    expect(headings(doctorOn(cluster))).toEqual(["✗ Node w2", "✗ ValidatingWebhookConfiguration c"]);
    expect(doctorOn(cluster).findings).toHaveLength(4);
  });

  test("unrouted Services are listed under the range, the webhook among them first", () => {
    const many = Array.from({ length: 30 }, (_, index) =>
      service(`shop/s${index}`, { clusterIP: `10.108.0.${index + 1}` }),
    );
    const report = doctorOn(listedCluster(...MISMATCHED, ...many, configuration("last", webhook("shop/s29"))));
    expect(headings(report)).toHaveLength(1);
    expect(rendered(report)).toMatch(
      /From the same cause:\n +- ValidatingWebhookConfiguration last.*\n.*It blocks every CREATE/,
    );
    expect(rendered(report)).toContain("- 23 more findings\n      -o json lists all.");
  });

  test("counts the webhooks that are down, whatever the policy does about them", () => {
    const cluster = probed(listedCluster(hook("a"), hook("b")), "a", DOWN);
    const lastLine = (report) => rendered(report).trimEnd().split("\n").at(-1);
    for (const action of ["deny", "warn", "off"]) {
      const policy = policyWith({}, { "webhook-unreachable": action });
      expect(lastLine(doctorOn(cluster, policy))).toBe("1 of 2 webhooks is down.");
    }
    const mismatched = probed(listedCluster(...MISMATCHED, hook("a")), "a", DOWN);
    expect(lastLine(doctorOn(mismatched))).toMatch(/^1 of 1 webhook is down\. Other findings: \d denials?\.$/);
  });

  test("gives the way out of an outage, for the context that it was run on, even if the rule is off", () => {
    const cluster = listedCluster(hook("a"), hook("b", { failurePolicy: "Ignore" }), hook("c"));
    probed(probed(cluster, "a", DOWN), "b", DOWN);
    const report = doctorOn(cluster, policyWith({}, { "webhook-unreachable": "off" }));
    const text = rendered({ ...report, kubectlFlags: ["--context=prod"] });
    expect(text.match(/^To get past .*/gm)).toEqual(["To get past the webhooks on https://a.example"]);
    expect(text).toContain("\n    reachguard bypass --context=prod https://a.example\n");
  });

  test("shows the ranges only where they bear on something", () => {
    const routing = (cidr) =>
      policyWith({ routedServiceCIDRs: new RangeSet([parseCidr(cidr)]) }, { "service-range-unrouted": "off" });
    const shown = (policy, ...objects) =>
      rendered(doctorOn(listedCluster(...MISMATCHED, ...objects), policy)).includes("\nRanges\n");
    expect(shown(routing("10.96.0.0/12"))).toBe(false);
    expect(shown(routing("10.96.0.0/16"))).toBe(true);
    expect(shown(routing("10.96.0.0/12"), service("shop/web", { clusterIP: "172.20.0.9" }))).toBe(true);
  });

  test("gives every webhook's health in JSON, the healthy ones too", () => {
    const cluster = called(probed(listedCluster(hook("a"), hook("b")), "a", DOWN), "b", { state: "passed" });
    const entry = (name) => ({
      kind: "ValidatingWebhookConfiguration",
      configuration: name,
      name: `${name}.example.com`,
      backend: `https://${name}.example`,
    });
    expect(JSON.parse(rendered(doctorOn(cluster), "json")).health).toEqual([
      { ...entry("a"), state: "down", cause: "connection-refused" },
      { ...entry("b"), state: "up" },
    ]);
  });

  test("draws the matrix of nodes", () => {
    const cluster = listedCluster();
    const paths = [
      { from: "w1", to: "w2", error: "i/o timeout" },
      { from: "w2", to: "w1" },
    ];
    cluster.put(
      nodePairResults,
      nodePairResults.read({ metadata: { name: "mesh" }, nodes: ["w1", "w2", "w3"], paths }),
    );
    expect(rendered(doctorOn(cluster))).toContain("           1  2  3\n     1 w1     ✗  ?\n     2 w2  ✓     ?\n");
    expect(rendered(doctorOn(cluster), "markdown")).toContain("| 1 w1 |  | ✗ | ? |");
    expect(rendered(doctorOn(cluster), "html")).toMatch(
      /<tr><td>1 w1<\/td><td><\/td><td class="failed">.*?✗.*?<\/td><td class="unknown">/,
    );
  });
});

describe("FailedCreate Events", () => {
  const ago = (minutes: number) => new Date(NOW - minutes * 60_000).toISOString();
  const event = (minutes: number, error = "the server could not find the requested resource") => ({
    apiVersion: "v1",
    kind: "Event",
    metadata: { namespace: "shop", name: "web-7d9f.1" },
    involvedObject: { kind: "ReplicaSet", name: "web-7d9f" },
    reason: "FailedCreate",
    count: 12,
    lastTimestamp: ago(minutes),
    message: `Error creating: Internal error occurred: failed calling webhook "a.example.com": failed to call webhook: ${error}`,
  });
  const RECORDED =
    "ReplicaSet shop/web-7d9f could not create a pod because of it (FailedCreate Event, 12 times, last 2 minutes ago)";

  test("make a webhook suspected, and are evidence for a known fault", () => {
    const evidence = expect.arrayContaining([RECORDED]);
    const cluster = listedCluster(hook("a"), hook("b"), event(2));
    expect(doctorOn(cluster).findings).toMatchObject([
      {
        rule: "webhook-failing",
        cause: "path-not-found",
        proof: "suspected",
        impact: "none",
        object: { name: "a" },
        evidence,
      },
    ]);
    expect(opening(doctorOn(cluster))[1]).toMatch(/^! Writes may be failing/);
    const refused = event(2, 'Post "https://a.example": dial tcp 10.0.0.1:443: connect: connection refused');
    const down = probed(listedCluster(hook("a"), refused), "a", DOWN);
    expect(doctorOn(down).findings).toMatchObject([{ cause: "connection-refused", evidence }]);
  });

  test("are not cited for a fault that cannot have caused them", () => {
    const [finding] = doctorOn(probed(listedCluster(hook("a"), event(2)), "a", DOWN)).findings;
    expect(finding.cause).toBe("connection-refused");
    expect(finding.evidence).not.toContain(RECORDED);
  });

  test("count for as long as their controller may be waiting to retry, unless the path has recovered since", () => {
    const lasting = { ...event(13), firstTimestamp: ago(40) };
    expect(doctorOn(listedCluster(hook("a"), lasting)).findings).toHaveLength(1);
    expect(doctorOn(listedCluster(hook("a"), { ...lasting, firstTimestamp: ago(15) })).findings).toEqual([]);
    expect(doctorOn(probed(listedCluster(hook("a"), lasting), "a", { since: NOW - 60_000 })).findings).toEqual([]);
  });

  test("count for nothing once they are old, a pod has been created, or a real call has passed", () => {
    const pod = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { namespace: "shop", name: "web-7d9f-x", creationTimestamp: ago(1) },
    };
    expect(doctorOn(listedCluster(hook("a"), event(30))).findings).toEqual([]);
    expect(doctorOn(listedCluster(hook("a"), event(2), pod)).findings).toEqual([]);
    expect(doctorOn(called(listedCluster(hook("a"), event(2)), "a", { state: "passed" })).findings).toEqual([]);
  });
});

describe("why", () => {
  test("gives the cause, the fix and the way out for the one entry that was asked about", () => {
    const entries = ["first", "second"].map((name) => webhook("https://a.example", { name: `${name}.example.com` }));
    const cluster = probed(listedCluster(configuration("a", entries), hook("b")), "a", {
      ...DOWN,
      hops: [{ label: "pod" }],
    });
    const bypass = "reachguard bypass '--context=my prod' https://a.example";
    expect(rendered(whyOn(probed(cluster, "b", DOWN), "second.example.com", { flags: ["--context=my prod"] }))).toBe(`\
✗ Nothing listens.
  This is webhook second.example.com in ValidatingWebhookConfiguration a, served by https://a.example.
  Writes fail now.
    cp ── ✗ pod
    - webhook second.example.com blocks every CREATE of example.com/widgets that it selects

  Fix: Listen.
  Way out: Until it is fixed, let writes past every webhook on this backend. This asks first:
    ${bypass}
  Meanwhile: While the call fails, every CREATE of example.com/widgets that it selects passes unchecked.
  Undo: Once it works again:
    ${bypass} --undo
  More: reachguard explain connection-refused

Context prod, Kubernetes v1.34.3, at 2027-01-05T09:30:00Z
`);
  });

  test.each([
    [
      { state: "passed", request: "a dry run" },
      0,
      "✓ It works now: webhook a.example.com answered a real call, a dry run.",
    ],
    [
      { state: "unknown", message: "no object fits" },
      2,
      "Only the path was tested, and it works. No real call gave a result: no object fits.",
    ],
    [{ state: "hidden", message: "webhook b.example.com fails first" }, 2, "webhook b.example.com fails first"],
    [
      { state: "failed", failure: failureWith("http-error") },
      1,
      "✗ The apiserver's calls to https://a.example fail: the server gets the request, but answers with an HTTP error.",
    ],
  ])("after the real call %j, exits %d", (result, status, sentence) => {
    const report = whyOn(called(listedCluster(hook("a")), "a", result), "a");
    expect(exitStatusOfAnswers(report.answers)).toBe(status);
    expect(opening(report)[0]).toContain(sentence);
    expect(rendered(report).includes("To find out, run `reachguard why -f FILE`")).toBe(status === 2);
  });

  const only = (operation: string) => ({ rules: [{ apiGroups: [""], operations: [operation], resources: ["pods"] }] });

  test.each([
    [{}, { state: "hidden", hiddenBy: "b.example.com" }, "Start with that one: `reachguard why b.example.com`."],
    [only("DELETE"), { state: "unknown" }, "run `kubectl delete --dry-run=server`"],
    [only("CONNECT"), { state: "unknown" }, "repeat the request that failed"],
  ])("where it cannot tell of %j after %j, the next step is one that can", (fields, result, step) => {
    expect(rendered(whyOn(called(listedCluster(hook("a", fields)), "a", result), "a"))).toContain(step);
  });

  test("a failure with no known cause lists what could not be read", () => {
    const unreadAfter = (symptom: string) => {
      const cluster = called(listedCluster(hook("a")), "a", { state: "failed", failure: failureWith(symptom) });
      cluster.markUnsynced(networkPolicies, "reading networkpolicies is forbidden", "forbidden");
      return whyOn(cluster, "a").unknown.some(({ subject }) => subject.includes("networkpolicies"));
    };
    expect([unreadAfter("tls-alert"), unreadAfter("http-error")]).toEqual([true, false]);
  });

  test("a shell reads each word of a command as it was meant", () => {
    const words = fc.sample(fc.string({ unit: fc.constantFrom(..."a'\"$`\\;&|*!(){}<>#~", "x y") }), {
      seed: 15,
      numRuns: 200,
    });
    const printed = execFileSync("sh", ["-c", `printf '%s\\n' ${words.map(shellWord).join(" ")}`], {
      encoding: "utf8",
    });
    expect(printed).toBe(`${words.join("\n")}\n`);
  });
});

test("text, Markdown and HTML hold the same facts in the same order, the way out included", () => {
  const unrouted = [service("shop/web", { clusterIP: "10.108.0.1" }), configuration("c", webhook("shop/web"))];
  const cluster = listedCluster(...MISMATCHED, ...unrouted, hook("a"), hook("b"));
  called(probed(cluster, "a", DOWN), "b", { state: "passed" });
  const nodes = Array.from({ length: 14 }, (_, index) => ({
    name: `w${index}`,
    state: "pods-unreachable",
    from: "cp",
    podsTried: 2,
  }));
  updateSurvey(cluster, { nodes });
  cluster.put(
    nodePairResults,
    nodePairResults.read({ metadata: { name: "mesh" }, nodes: ["w1", "w2"], note: "Some." }),
  );
  // Leaves out the title, the label of a fold, a table's fixed head, and markup.
  const FORM = {
    markdown: /^## [^\n]*|<summary>.*?<\/summary>|<\/?details>|\| Range \| Share \| Read from|```sh|&#?\w+;/gs,
    html: /^.*<main>|<summary>.*?<\/summary>|<[^>]+>|&#?\w+;/gs,
  };
  const wordsOf = (text: string) => text.match(/[a-z\d✓✗]+/gi);
  for (const report of [doctorOn(cluster), whyOn(cluster, "a")]) {
    const words = wordsOf(rendered(report));
    expect(words.join(" ")).toContain("This asks first reachguard bypass");
    for (const [format, form] of Object.entries(FORM))
      expect(wordsOf(rendered(report, format).replace(form, " ")), format).toEqual(words);
  }
});

describe("names from the cluster stay text", () => {
  const HOSTILE = "<img src=x> `<b>` [a](https://b.example) @all | **c** www.d.example";
  const reports = (name: string) => {
    const hostile = configuration(name, webhook("https://a.example", { name }));
    const node = { apiVersion: "v1", kind: "Node", metadata: { name } };
    const cluster = probed(listedCluster(hostile, node), "a", { ...DOWN, message: name, evidence: [name], from: name });
    updateSurvey(cluster, { nodes: [{ name, state: "pods-unreachable", from: name, podsTried: 1 }] });
    cluster.put(nodePairResults, nodePairResults.read({ metadata: { name: "mesh" }, nodes: [name, "w2"], note: name }));
    return [doctorOn(cluster), whyOn(cluster, name)].map((report) => ({
      ...report,
      cluster: { context: name, time: NOW },
    }));
  };

  test("in HTML, which loads nothing", () => {
    const tagsOf = (report) => rendered(report, "html").match(/<\/?\w+/g);
    expect(reports(HOSTILE).map(tagsOf)).toEqual(reports("harmless").map(tagsOf));
    for (const report of reports("harmless"))
      expect(rendered(report, "html")).not.toMatch(/<script|src=|href=|url\(|@import/);
  });

  test("in Markdown", () => {
    for (const report of reports(HOSTILE)) {
      const outsideCommands = rendered(report, "markdown").replace(/^```sh\nkubectl .*\n```$/gm, "");
      expect(outsideCommands).toContain("&lt;img src=x&gt; \\`&lt;b&gt;\\` \\[a\\](https\\://b.example)");
      expect(outsideCommands).not.toMatch(/<|[^\\]\]\(|@all|\*\*c|www\.d|:\/\/b\.example(?<!\\:\/\/b\.example)/);
    }
  });
});
