import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { CHART, render } from "../../../scripts/manifests/render.ts";
import { condaProgram } from "../../cluster/index.ts";
import { describeWith } from "../../cluster/vitest/describe-with.ts";

const CA = "tls.caBundle=-----BEGIN CERTIFICATE-----";
const VARIANTS = [
  "placement=control-plane",
  "placement=cluster",
  "placement=cluster,cluster.hostNetwork=true,tls.source=cert-manager,policy.allocation=routed",
  `tls.source=secret,tls.secretName=mine,${CA},monitoring.podMonitor=true,monitoring.prometheusRule=true`,
];

for (const major of [3, 4]) {
  describeWith(["conda"], `the chart under Helm ${major}`, () => {
    let helm: string;
    beforeAll(async () => {
      helm = await condaProgram(`kubernetes-helm=${major}`, "helm");
    }, 300_000);

    const objects = (values: string, ...flags) =>
      render(helm, [`--set=${values}`, ...flags]).map(({ object }) => object);
    const one = (values: string, kind: string) => objects(values).find((object) => object.kind === kind);
    const podsOf = (values: string) => objects(values).flatMap(({ spec }) => spec?.template?.spec ?? []);

    test("passes the linter", () => {
      const output = execFileSync(helm, ["lint", "--strict", "--kube-version=1.34.0", CHART], { encoding: "utf8" });
      expect(output).toContain("0 chart(s) failed");
    });

    test("needs Kubernetes 1.30, with any suffix, and renders where no version is given", () => {
      const template = (...flags) =>
        execFileSync(helm, ["template", CHART, ...flags], { encoding: "utf8", stdio: "pipe" });
      for (const version of ["v1.30.0-rc.1", "v1.30.2-eks-1", "v1.30.5-gke.1014001", "v1.31.4+k3s1"]) {
        expect(template(`--kube-version=${version}`)).toContain("name: kube-reachguard-limits");
      }
      expect(template()).toContain("name: kube-reachguard-deny");
      expect(() => template("--kube-version=v1.29.15-eks-1")).toThrow("chart requires kubeVersion: >=1.30.0-0");
    });

    test.each(VARIANTS)("renders the same every time, with confined pods: %s", (values) => {
      expect(objects(values)).toEqual(objects(values, "--is-upgrade"));
      const pods = podsOf(`${values},image.repository=mine/guard,image.tag=7`);
      expect(pods).toHaveLength(2);
      for (const { containers, priorityClassName } of pods) {
        expect(priorityClassName).toBe("kube-reachguard");
        expect(containers).toMatchObject([
          {
            image: "mine/guard:7",
            resources: { requests: { cpu: "50m", memory: "256Mi" } },
            securityContext: { runAsUser: 65532, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
          },
        ]);
        expect(containers[0].command).toBeUndefined();
      }
    });

    test.each(VARIANTS)("fails open, and grants no Secret or ConfigMap but by name: %s", (values) => {
      const all = objects(values);
      const hooks = all.flatMap(({ webhooks }) => webhooks ?? []);
      expect(new Set(hooks.map(({ failurePolicy }) => failurePolicy))).toEqual(new Set(["Ignore"]));
      const unnamed = all.flatMap(({ rules }) => rules ?? []).filter(({ resourceNames }) => !resourceNames);
      expect(unnamed.flatMap(({ resources, nonResourceURLs }) => resources ?? nonResourceURLs).join()).not.toMatch(
        /secrets|configmaps|\*/,
      );
    });

    test("registers /mutate unless allocation is apiserver", () => {
      const urls = (values: string) =>
        objects(values).flatMap(({ webhooks = [] }) => webhooks.map((w) => w.clientConfig.url));
      expect(urls("policy.mode=warn")).toContain("https://127.0.0.1:10290/mutate");
      expect(urls("policy.allocation=routed")).toContain("https://127.0.0.1:10290/mutate");
      expect(urls("policy.allocation=apiserver")).not.toContain("https://127.0.0.1:10290/mutate");
    });

    test("keeps a policy as it was written", () => {
      const folder = mkdtempSync(join(tmpdir(), "values-"));
      onTestFinished(() => rmSync(folder, { recursive: true }));
      const exemption = "{rules: [service-ip-unrouted], reason: '{{ fail 1 }}', expires: 2027-06-30}";
      writeFileSync(join(folder, "values.yaml"), `policy: {rules: {range-overlap: off}, exemptions: [${exemption}]}`);
      const rendered = render(helm, [`--values=${folder}/values.yaml`]);
      expect(parse(rendered.find(({ object }) => object.kind === "ConfigMap").object.data["policy.yaml"])).toEqual({
        apiVersion: "reachguard.dev/v1alpha1",
        kind: "GuardPolicy",
        rules: { "range-overlap": false },
        exemptions: [{ rules: ["service-ip-unrouted"], reason: "{{ fail 1 }}", expires: "2027-06-30" }],
      });
    });

    test("lets no label of the user's unhook a pod from its selector", () => {
      const { spec } = one("podLabels.team=net,podLabels.app\\.kubernetes\\.io/name=other", "DaemonSet");
      expect(spec.template.metadata.labels).toMatchObject({ ...spec.selector.matchLabels, team: "net" });
    });

    test("ships the alert rules and a PodMonitor for the guard's health port", () => {
      expect(one(VARIANTS[3], "PrometheusRule").spec.groups[0].rules[0].alert).toBe("ReachguardAbsent");
      const { selector, podMetricsEndpoints } = one(VARIANTS[3], "PodMonitor").spec;
      expect(selector).toEqual(one(VARIANTS[3], "DaemonSet").spec.selector);
      const [{ relabelings, ...rest }] = podMetricsEndpoints;
      expect(rest).toEqual({ path: "/metrics" });
      const targetsFor = (address: string) =>
        relabelings
          .filter(({ regex }) => new RegExp(`^${regex}$`).test(address))
          .map(({ replacement }) => replacement.replace("$1", address));
      expect(["10.0.0.1", "fd00::1"].map(targetsFor)).toEqual([["10.0.0.1:10291"], ["[fd00::1]:10291"]]);
      expect(one("placement=cluster,monitoring.podMonitor=true", "PodMonitor").spec.podMetricsEndpoints).toEqual([
        { port: "health", path: "/metrics" },
      ]);
    });

    test("ships the dashboard for Grafana's sidecar", () => {
      const all = objects("monitoring.dashboard=true");
      const { metadata, data } = all.find((object) => object.metadata.name === "kube-reachguard-dashboard");
      expect(metadata.labels.grafana_dashboard).toBe("1");
      const { title, panels } = JSON.parse(data["kube-reachguard.json"]);
      expect(title).toBe("kube-reachguard");
      // Grafana's schema requires both fields.
      const fieldConfigs = panels.flatMap(({ fieldConfig }) => (fieldConfig ? Object.keys(fieldConfig).join() : []));
      expect(new Set(fieldConfigs)).toEqual(new Set(["defaults,overrides"]));
    });

    test.each([
      ["by default", ""],
      ["with the values of 0.1, which lack the key", ",monitoring.runbookUrl=null"],
      ["with the default of 0.2.0, which --reuse-values keeps", ",monitoring.runbookUrl=docs/alerts.md"],
    ])("ships the alerts as they are, with no runbook link, %s", (_case, values) => {
      const { spec } = one(`monitoring.prometheusRule=true${values}`, "PrometheusRule");
      expect(spec).toEqual(parse(readFileSync(`${CHART}/files/alerts.yaml`, "utf8")));
      expect(JSON.stringify(spec)).not.toContain("runbook_url");
    });

    test("links each alert to its section in the team's copy of the runbook", () => {
      const url = "https://wiki.test/docs/alerts.md";
      const { spec } = one(`monitoring.prometheusRule=true,monitoring.runbookUrl=${url}`, "PrometheusRule");
      const sections = readFileSync("docs/alerts.md", "utf8").match(/(?<=^## )Reachguard\w+$/gm);
      const links = spec.groups.flatMap(({ rules }) => rules.map((rule) => [rule.alert, rule.annotations.runbook_url]));
      expect(links.sort()).toEqual(sections.map((alert) => [alert, `${url}#${alert.toLowerCase()}`]).sort());
    });

    test("describes every entry and the gate for the self-test", () => {
      const all = objects("policy.allocation=routed");
      const own = all.filter(({ webhooks }) => webhooks);
      const described = own.map(({ metadata }) => JSON.parse(metadata.annotations["reachguard.dev/installed"]));
      expect(own).toMatchObject(described.map(({ webhooks }) => ({ webhooks })));
      const gate = all.filter(({ kind, metadata }) => /AdmissionPolicy/.test(kind) && !/limits/.test(metadata.name));
      expect(described.flatMap((each) => each.gate)).toHaveLength(gate.length);
    });

    test("has no field that a vcluster's host refuses", () => {
      expect(JSON.stringify(objects("placement=cluster"))).not.toContain("matchLabelKeys");
    });

    test.each([
      ["placement=everywhere", "placement"],
      ["placment=cluster", "placment"],
      ["image.repository=", "repository"],
      ["policy.mode=deny", "mode"],
      ["policy.rules.service-ip-unroted=warn", "service-ip-unroted"],
      ["policy.extends=team.yaml", "extends"],
      ["policy.network.routedServiceCIDRs={10.96.0.0/33}", "routedServiceCIDRs"],
      ["policy.probe.startupGrace=soon", "startupGrace"],
      ["policy.exemptions[0].rules={range-overlap}", "reason"],
      [
        "policy.exemptions[0].rules={range-overlap},policy.exemptions[0].reason=r,policy.exemptions[0].expires=June",
        "expires",
      ],
      ["cluster.replicas=0", "replicas"],
      ["cluster.clusterIP=10.96.0", "clusterIP"],
      ["ports.webhook=443", "webhook"],
      ["ports.health=10290", "ports.webhook and ports.health must differ"],
      ["tls.source=vault", "source"],
      ["tls.lifetime=5s", "lifetime"],
      ["tls.source=cert-manager,tls.lifetime=90s", "tls.lifetime must be in hours for cert-manager, not 90s"],
      ["tls.source=cert-manager,tls.issuerRef.kind=ClusterIssuer", "tls.issuerRef.name is missing"],
      ["tls.issuerRef.name=mine", "tls.issuerRef needs tls.source cert-manager, not self-signed"],
      ["tls.source=secret", "tls.secretName must name a Secret"],
      ["tls.source=secret,tls.secretName=mine,tls.caBundle=LS0tLS1C", "tls.caBundle must be the CA in PEM"],
      [`tls.source=secret,tls.secretName=mine,${CA} PRIVATE KEY`, "tls.caBundle holds a private key"],
      ["tls.secretName=mine", "tls.secretName and tls.caBundle need tls.source secret, not self-signed"],
    ])("refuses %s", (values, words) => {
      // The error's first line repeats the command, and so every value.
      const said = () => {
        try {
          return objects(values);
        } catch (error) {
          return error.stderr;
        }
      };
      expect(said()).toContain(words);
    });
  });
}
