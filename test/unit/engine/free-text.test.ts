import fc from "fast-check";
import { expect, test } from "vitest";
import { restore, save } from "../../../src/engine/snapshot.ts";
import { Cache } from "../../../src/kube/cache/cache.ts";
import { events } from "../../../src/kube/events.ts";
import { pods } from "../../../src/kube/pods.ts";
import { daemonSet } from "../../ranges/objects.ts";
import { clusterOf } from "../../ranges/world.ts";

const SECRET = "hunter2";
const IMAGE = `robot:${SECRET}@registry.example/app`;
const metadata = { namespace: "shop", name: "checker" };

const podWith = (status: object) => ({ apiVersion: "v1", kind: "Pod", metadata, status });
const waiting = (reason: string, message: string) =>
  podWith({ containerStatuses: [{ name: "server", state: { waiting: { reason, message } } }] });
const event = (reason: string, message: string) => ({ apiVersion: "v1", kind: "Event", metadata, reason, message });
const failedCall = (error: string) =>
  event("FailedCreate", `Error creating: failed calling webhook "a.b.io": ${error}`);

function withImage(key: string, kind: string) {
  const workload = daemonSet(key, { kind });
  workload.spec.template.spec.containers[0].image = IMAGE;
  return workload;
}

test.each([
  ["a command that does not start", waiting("RunContainerError", `exec: "${SECRET}": executable file not found`)],
  ["a command that reads like a missing Secret", waiting("RunContainerError", `secret "${SECRET}" not found`)],
  ["a bad image name", waiting("InvalidImageName", `Failed to apply default image tag "${IMAGE}"`)],
  ["a runtime's error as the reason", waiting(`rpc error: ${SECRET}`, "")],
  ["a condition", podWith({ conditions: [{ type: "Ready", status: "False", message: SECRET }] })],
  ["a scheduler's words", podWith({ conditions: [{ type: "PodScheduled", status: "False", message: SECRET }] })],
  ["a webhook's reply", failedCall(`failed to call webhook: bad variable ${SECRET}`)],
  [
    "a reply that is no HTTP",
    failedCall(`failed to call webhook: Post "https://a": malformed HTTP response "${SECRET}"`),
  ],
  ["a Deployment's image", withImage("shop/checker", "Deployment")],
  ["a CNI's image", withImage("kube-system/calico-node", "DaemonSet")],
])("a snapshot does not hold %s, nor does an older one once it is read", (_what, object) => {
  const text = save(clusterOf(object), 0);
  expect(text).toContain(`"name":"${object.metadata.name}"`);
  expect(text).not.toContain(SECRET);

  const older = JSON.parse(text);
  for (const feed of Object.values(older.feeds)) feed.items = feed.items.map(() => object);
  const cluster = new Cache();
  restore(older, cluster);
  expect(save(cluster, 0)).not.toContain(SECRET);
});

test("what is kept of a message is kept whole when it is read again", () => {
  const unit = fc.constantFrom(
    ...'": \n',
    'failed calling webhook "a.b.io": ',
    "failed to call webhook: ",
    'Post "https://a/b": ',
    'service "a" not found',
    'secret "a" not found',
    "context deadline exceeded",
    "json parse error",
    "0/3 nodes are available",
    "2 Insufficient cpu",
  );
  fc.assert(
    fc.property(fc.string({ unit }), (message) => {
      const conditions = [{ type: "PodScheduled", status: "False", message }];
      for (const [resource, object] of [
        [events, event("FailedCreate", message)],
        [pods, waiting("CreateContainerConfigError", message)],
        [pods, podWith({ conditions })],
      ]) {
        expect(resource.read(resource.read(object))).toEqual(resource.read(object));
      }
    }),
    { seed: 1, numRuns: 1000 },
  );
});
