import { delimiter, join } from "node:path";
import { searchPath } from "../programs/path.ts";

/** What would send a program to a proxy, or to the user's own cluster. */
const LEADS_ELSEWHERE = /^((https?|all|no)_proxy|KUBERNETES_.*|HELM_KUBE.*|HELM_NAMESPACE|ETCD_.*)$/i;

/** No outside CA is needed here, and with one Node.js takes three times as long to start. */
const OUTSIDE_CA = "NODE_EXTRA_CA_CERTS";

/** The environment of every program in the cluster whose folder is `dir`. */
export function clusterEnvironment(dir: string, outside: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(
      Object.entries(outside).filter(([name]) => !LEADS_ELSEWHERE.test(name) && name !== OUTSIDE_CA),
    ),
    PATH: [join(dir, "bin"), searchPath(outside)].join(delimiter),
    KUBECONFIG: join(dir, "kubeconfig"),
    // kubectl keys its cache by the server's address, which all sealed clusters share.
    KUBECACHEDIR: join(dir, "state", "kubectl"),
    // In a user namespace everyone is uid 0, and would collide with the real root over names such as /tmp/tsx-0.
    TMPDIR: join(dir, "tmp"),
  };
}
