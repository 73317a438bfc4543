import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../cluster/index.ts";
import { manifest, REACHABILITY } from "./guard.ts";

test("today's CRD prunes nothing from a Reachability object of an earlier release", async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  await cluster.apply([manifest("crd")]);
  await cluster.kubectl(["wait", "--for=condition=Established", "crd/reachabilities.reachguard.dev"]);

  for (const release of ["v1alpha1", "0.2.0"]) {
    const file = `test/fixtures/formats/reachability-${release}.json`;
    const { apiVersion, kind, status } = JSON.parse(readFileSync(file, "utf8"));
    await cluster.apply([{ apiVersion, kind, metadata: { name: "cluster" } }]);
    const { body } = await cluster.api("GET", REACHABILITY);
    const stored = await cluster.api("PUT", `${REACHABILITY}/status`, { ...body, status });
    expect(stored.body.status).toEqual(status);
  }
});
