import { X509Certificate } from "node:crypto";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { issue } from "../../src/admission/certificates/issue.ts";
import {
  expectNothingLeft,
  expectSuccess,
  guardPods,
  type Helm,
  helmFor,
  hookLog,
  IN_NAMESPACE,
  NAMESPACE,
  OWN_WEBHOOKS,
  servedSerial,
} from "../chart/release.ts";
import {
  expectEnforcing,
  FLAWLESS,
  startMismatchedCluster,
  tryUnroutedService,
  tryUnroutedWebhook,
  underWrites,
} from "../chart/writes.ts";
import { type Cluster, eventually } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";

const LEASE = `/apis/coordination.k8s.io/v1/namespaces/${NAMESPACE}/leases/kube-reachguard`;
const VALUES = { placement: "cluster", cluster: { clusterIP: "10.96.0.77" } };

// Each test goes on from where the last one ended.
describeWith(["nodes", "program:buildah"], "the chart's cluster placement, under Helm 3", () => {
  let cluster: Cluster;
  let helm: Helm;
  beforeAll(async () => {
    cluster = await startMismatchedCluster();
    helm = await helmFor(cluster, 3);
  });
  afterAll(() => cluster?.stop());

  const livePods = async () => (await guardPods(cluster)).filter(({ metadata }) => !metadata.deletionTimestamp);
  const serials = async () => Promise.all((await livePods()).map(({ status }) => servedSerial(cluster, status.podIP)));
  const leader = async () => (await cluster.api("GET", LEASE)).body.spec.holderIdentity?.split("_")[0];
  const onlyTwoPods = () =>
    eventually(
      async () => {
        const ready = (await guardPods(cluster)).map(({ status }) => status.containerStatuses?.[0].ready);
        expect(ready).toEqual([true, true]);
      },
      { timeout: 60_000 },
    );

  test("with its own Service unrouted, the install fails and the hook's log says so", async () => {
    onTestFinished(async () => {
      expectSuccess(await helm.uninstall());
      await eventually(async () => expect(await guardPods(cluster)).toEqual([]), { timeout: 60_000 });
    });
    const values = {
      placement: "cluster",
      cluster: { clusterIP: "10.108.0.77", replicas: 1 },
      webhook: { timeoutSeconds: 2 },
    };
    expect((await helm.install(values)).code).toBe(1);
    expect(await hookLog(cluster)).toMatch(
      /FAILED: .*own Service is unrouted.* 10\.108\.0\.77 .*10\.96\.0\.0\/16.*cluster\.clusterIP/,
    );
  });

  test("enforces as soon as the install returns, from two nodes with one certificate", async () => {
    expectSuccess(await helm.install(VALUES));
    await expectEnforcing(cluster);
    expect((await livePods()).map(({ spec }) => spec.nodeName).sort()).toEqual(["w1", "w2"]);
    expect(new Set(await serials()).size).toBe(1);
  });

  test("an upgrade and a whole renewal fail no good write, and let no bad one through", async () => {
    const [first] = await serials();
    const outcome = await underWrites(cluster, async () => {
      expectSuccess(await helm.upgrade({ ...VALUES, tls: { lifetime: "40s" } }));
      await onlyTwoPods();
      // The shorter lifetime brought the first renewal; the next comes by the clock.
      const second = await eventually(async () => (await serials()).find((serial) => serial !== first) ?? false);
      await eventually(
        async () => {
          const { caBundle } = (await cluster.api("GET", OWN_WEBHOOKS)).body.webhooks[0].clientConfig;
          const { serialNumber } = new X509Certificate(Buffer.from(caBundle, "base64"));
          expect([first, second]).not.toContain(serialNumber);
          expect(await serials()).toEqual([serialNumber, serialNumber]);
        },
        { timeout: 60_000, interval: 500 },
      );
    });
    expect(outcome).toMatchObject(FLAWLESS);
  });

  test("nor does the loss of the leader", async () => {
    const lost = await leader();
    const outcome = await underWrites(cluster, async () => {
      expect((await cluster.api("DELETE", `${IN_NAMESPACE}/pods/${lost}`)).status).toBe(200);
      await eventually(async () => expect([lost, ""]).not.toContain(await leader()));
      await eventually(async () => (await cluster.api("GET", `${IN_NAMESPACE}/pods/${lost}`)).status === 404);
      await onlyTwoPods();
    });
    expect(outcome).toMatchObject(FLAWLESS);
    await expectEnforcing(cluster);
  });

  test("the emergency stop admits everything, and an upgrade undoes it", async () => {
    const stop = [
      "validatingadmissionpolicybinding/kube-reachguard-deny",
      "validatingwebhookconfiguration/kube-reachguard",
    ];
    expectSuccess(await cluster.kubectl(["delete", ...stop]));
    await eventually(async () => {
      expect(await tryUnroutedService(cluster)).toMatchObject({ admitted: true });
      expect(await tryUnroutedWebhook(cluster)).toMatchObject({ admitted: true });
    });
    expectSuccess(await helm.upgrade({ ...VALUES, tls: { lifetime: "40s" } }));
    await expectEnforcing(cluster);
  });

  test("an uninstall leaves nothing", async () => {
    expectSuccess(await helm.uninstall());
    await expectNothingLeft(cluster);
  });

  test("a pod that crashes fails the install, and the hook's log quotes it", async () => {
    onTestFinished(async () => expectSuccess(await helm.uninstall()));
    const { cert } = await issue({ names: ["a"], lifetime: 60_000 }, Date.now());
    await cluster.api("POST", `${IN_NAMESPACE}/secrets`, {
      metadata: { name: "broken" },
      stringData: { "tls.crt": cert, "tls.key": "" },
    });
    const tls = { source: "secret", secretName: "broken", caBundle: cert };
    const installing = helm.install({ tls, selfTest: { timeoutSeconds: 12 } }, []);
    expect((await installing).code).toBe(1);
    expect(await hookLog(cluster)).toMatch(/FAILED: .* has crashed: .*tls\.key: is not an unencrypted private key/);
  });

  test("a reinstall on the host network, with the user's own Secret, enforces and follows that Secret", async () => {
    const order = { names: [`kube-reachguard.${NAMESPACE}.svc`], lifetime: 3_600_000 };
    const [first, second] = await Promise.all([issue(order, Date.now()), issue(order, Date.now())]);
    const store = ({ cert, key }) =>
      cluster.apply({
        apiVersion: "v1",
        kind: "Secret",
        metadata: { namespace: NAMESPACE, name: "mine" },
        stringData: { "tls.crt": cert, "tls.key": key },
      });
    await store(first);
    const tls = { source: "secret", secretName: "mine", caBundle: first.cert + second.cert };
    expectSuccess(await helm.install({ ...VALUES, cluster: { ...VALUES.cluster, hostNetwork: true }, tls }));
    await expectEnforcing(cluster);

    const { serialNumber } = new X509Certificate(second.cert);
    const outcome = await underWrites(cluster, async () => {
      await store(second);
      await eventually(async () => expect(await serials()).toEqual([serialNumber, serialNumber]), {
        timeout: 60_000,
        interval: 500,
      });
    });
    expect(outcome).toMatchObject(FLAWLESS);
  });
});
