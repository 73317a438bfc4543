import { expect, test } from "vitest";
import { clusterEnvironment } from "../../cluster/sandbox/environment.ts";

test("nothing in the user's environment leads a program to a proxy or to another cluster", () => {
  const outside = {
    HOME: "/home/user",
    PATH: "/usr/bin",
    KUBECONFIG: "/home/user/production",
    KUBERNETES_SERVICE_HOST: "192.0.2.1",
    HELM_KUBEAPISERVER: "https://192.0.2.1",
    HTTPS_PROXY: "http://192.0.2.2",
    http_proxy: "http://192.0.2.2",
    NO_PROXY: ".svc",
  };
  expect(clusterEnvironment("/c", outside)).toEqual({
    HOME: "/home/user",
    PATH: "/c/bin:/usr/bin:/usr/sbin:/sbin",
    KUBECONFIG: "/c/kubeconfig",
    KUBECACHEDIR: "/c/state/kubectl",
    TMPDIR: "/c/tmp",
  });
});
