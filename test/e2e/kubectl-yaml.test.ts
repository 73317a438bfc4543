import { afterAll, beforeAll, expect, test } from "vitest";
import { type Cluster, startCluster } from "../cluster/index.ts";
import { READ_AS } from "../unit/text/yaml-forms.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster({});
});
afterAll(() => cluster?.stop());

test("kubectl reads each disputed form of YAML as check does", async () => {
  const input = READ_AS.map(([, text]) => `apiVersion: v1\nkind: Form\nmetadata: {name: a}\n${text}\n`).join("---\n");
  const args = ["label", "--local", "-f", "-", "a=b", "-o", 'jsonpath={.v}{"\\n"}'];
  const { stdout, stderr } = await cluster.kubectl(args, { input });
  expect(stderr).toBe("");
  const read = stdout.trim().split("\n");
  expect(read.map((line) => JSON.parse(line))).toEqual(READ_AS.map(([, , value]) => value));
});
