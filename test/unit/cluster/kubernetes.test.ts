import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { GO_ARCH } from "../../cluster/programs/envtest.ts";
import { apiPrograms } from "../../cluster/programs/kubernetes.ts";
import { scratch, writePrograms } from "./scratch.ts";

// No archive is pinned for these versions and PATH has no micromamba, so nothing here can start a download.
test.each([
  { why: "it comes first", assets: "1.2.3", path: "1.2.3", from: "assets" },
  { why: "the patch release does not matter", assets: "1.2.0", path: "1.2.3", from: "assets" },
  { why: "the assets are of another minor version", assets: "1.20.3", path: "1.2.3", from: "path" },
  { why: "the assets lack etcd", assets: "1.2.3", names: ["kube-apiserver", "kubectl"], path: "1.2.3", from: "path" },
])("takes the programs from $from: $why", async ({ assets, names, path, from }) => {
  const folder = scratch();
  vi.stubEnv("KUBEBUILDER_ASSETS", writePrograms(join(folder, "assets"), assets, names));
  vi.stubEnv("PATH", writePrograms(join(folder, "path"), path));
  expect(await apiPrograms("1.2.3")).toEqual({
    "kube-apiserver": join(folder, from, "kube-apiserver"),
    etcd: join(folder, from, "etcd"),
    kubectl: join(folder, from, "kubectl"),
  });
});

test("says why each source failed", async () => {
  vi.stubEnv("PATH", scratch());
  await expect(apiPrograms("1.2.3")).rejects.toThrow(
    [
      "cannot get kube-apiserver, etcd, kubectl for Kubernetes 1.2.3:",
      "- KUBEBUILDER_ASSETS and PATH do not have them at version 1.2",
      "- install micromamba to get kubernetes-server=1.2.3, kubernetes-client=1.2.3, etcd from conda-forge",
      `- no envtest archive is pinned for Kubernetes 1.2 on ${process.platform}-${GO_ARCH}`,
    ].join("\n"),
  );
});
