# These use only metrics, since a broken webhook can keep the guard from writing its own status.
groups:
  - name: kube-reachguard
    rules:
      - alert: ReachguardAbsent
        expr: absent(reachguard_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: kube-reachguard has no leader.
          description: Its probe results have expired, so no webhook configuration is refused. Look at its pods and its Lease.
      - alert: ReachguardNotEnforcing
        # A pause, and a mode that denies nothing, are somebody's choice.
        expr: >-
          max(reachguard_enforcing and reachguard_leader == 1) == 0
          unless max(reachguard_paused) == 1
          unless max(reachguard_mode{mode!="enforce"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: kube-reachguard should enforce, but does not.
          description: Writes pass unchecked. The condition Enforcing of `kubectl get reachability -o yaml` says why.
      - alert: ReachguardSelfTestFailing
        expr: min(reachguard_self_test_passed) == 0 and max(reachguard_mode{mode!="enforce"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: kube-reachguard fails its self-test.
          description: It is not set to enforce, but writes get no warnings either. The condition Enforcing says why.
      - alert: ReachguardPaused
        expr: max(reachguard_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: kube-reachguard has been paused for an hour.
          description: Resume it with `kubectl annotate reachability cluster reachguard.dev/paused-`.
      - alert: ReachguardPolicyInvalid
        expr: min(reachguard_policy_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy of kube-reachguard does not load.
          description: The last good one is in force until a pod restarts. The condition PolicyValid names the line.
      - alert: ReachguardFeedUnknown
        expr: min by (feed) (reachguard_feed_known) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: kube-reachguard cannot read {{ $labels.feed }}.
          description: The rules that need it deny nothing. Check the guard's RBAC permissions and its connection to the apiserver.
      - alert: ReachguardCertificateExpiring
        # A certificate of the default lifetime is renewed with four months left.
        expr: min(reachguard_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The certificate of kube-reachguard expires within a week.
          description: After that the apiserver cannot call the guard, and writes pass unchecked.
      - alert: ReachguardRuleErrors
        expr: sum by (rule) (increase(reachguard_rule_errors_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The rule {{ $labels.rule }} of kube-reachguard throws.
          description: It admits what it cannot judge. This is a bug; the guard's log has the error.
      - alert: ReachguardSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(reachguard_review_duration_seconds_bucket[5m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: kube-reachguard is slow to answer.
          description: A write that waits longer than the webhook's timeout passes unchecked. Check the pods' CPU.
      - alert: ReachguardGateFull
        expr: max(reachguard_gate_omitted) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} backends do not fit into the gate of kube-reachguard."
          description: A new webhook on one of them counts as unverified.
      - alert: ReachguardProbeLimit
        expr: max(reachguard_probe_limit_reached) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An apiserver has reached the limit of addresses that kube-reachguard makes it probe.
          description: Until that apiserver restarts, a webhook on a newly broken backend may only draw a warning.
      - alert: ReachguardWebhookUnreachable
        # The range keeps the alert going through a change of leader, and through a minute with no failed call.
        expr: min by (kind, configuration, webhook) (min_over_time(reachguard_webhook_up{failure_policy="Fail"}[2m])) == 0
        for: 5m
        labels: {severity: critical, impact: blocking}
        annotations:
          summary: "{{ $labels.webhook }} is down, and blocks requests."
          description: "It belongs to {{ $labels.kind }} {{ $labels.configuration }}. `reachguard why {{ $labels.webhook }}` names the cause and the fix."
      - alert: ReachguardWebhookSkipped
        expr: min by (kind, configuration, webhook) (min_over_time(reachguard_webhook_up{failure_policy="Ignore"}[2m])) == 0
        for: 10m
        labels: {severity: warning, impact: skipped}
        annotations:
          summary: "{{ $labels.webhook }} is down, and writes pass without it."
          description: "It belongs to {{ $labels.kind }} {{ $labels.configuration }}. `reachguard why {{ $labels.webhook }}` names the cause and the fix."
      - alert: ReachguardPodNetworkUnreachable
        expr: max(reachguard_findings{rule="pod-network-unreachable", action!="audit"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A node answers the apiserver while its pods do not.
          description: A webhook that lands there will time out. `reachguard doctor` names the node and the tunnel.
