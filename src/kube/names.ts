/** The names of the guard's own objects. There is one guard to a cluster, and the chart's rights name these. */
export const GROUP = "reachguard.dev";
export const API_VERSION = `${GROUP}/v1alpha1`;

/** The Lease, and both webhook configurations through which the apiserver calls the guard. */
export const GUARD = "kube-reachguard";

/** A MutatingWebhookConfiguration. They run in the order of their names, and no other may hide this one. */
export const CANARY = "0-reachguard-canary";

/** A Service and a ValidatingWebhookConfiguration that exist only in dry runs. */
export const SELF_TEST = "kube-reachguard-self-test";

export const PAUSED = `${GROUP}/paused`;
