import { kubeadmConfigDrift } from "./kubeadm-config-drift.ts";
import { kubeadmConfigInvalid } from "./kubeadm-config-invalid.ts";
import { podNetworkUnreachable } from "./pod-network-unreachable.ts";
import { podRangeMismatch } from "./pod-range-mismatch.ts";
import { rangeOverlap } from "./range-overlap.ts";
import type { Rule } from "./rule.ts";
import { serviceIpUnrouted } from "./service-ip-unrouted.ts";
import { serviceRangeStrands } from "./service-range-strands.ts";
import { serviceRangeUnrouted } from "./service-range-unrouted.ts";
import { webhookBackendRemoved } from "./webhook-backend-removed.ts";
import { webhookCertificateExpiring } from "./webhook-certificate-expiring.ts";
import { webhookDeadlock } from "./webhook-deadlock.ts";
import { webhookDegraded } from "./webhook-degraded.ts";
import { webhookUnreachable } from "./webhook-unreachable.ts";
import { webhookUnverified } from "./webhook-unverified.ts";

/** Every rule, root causes first: reports keep this order. */
export const RULES: readonly Rule[] = [
  kubeadmConfigInvalid,
  serviceRangeUnrouted,
  serviceRangeStrands,
  kubeadmConfigDrift,
  podRangeMismatch,
  rangeOverlap,
  serviceIpUnrouted,
  podNetworkUnreachable,
  webhookUnreachable,
  webhookUnverified,
  webhookDegraded,
  webhookDeadlock,
  webhookCertificateExpiring,
  webhookBackendRemoved,
];
