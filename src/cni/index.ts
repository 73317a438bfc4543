import type { Cni } from "./cni.ts";
import { ovnKubernetes } from "./ovn-kubernetes.ts";

export const CNIS: readonly Cni[] = [ovnKubernetes];
