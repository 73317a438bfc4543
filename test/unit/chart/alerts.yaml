# For `promtool test rules`. Each alert has a case in which it fires, and the healthy cluster fires none.
rule_files: [../../../helm/kube-reachguard/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy leader and its follower
    interval: 1m
    input_series:
      - {series: 'reachguard_leader{pod="a"}', values: 1x120}
      - {series: 'reachguard_leader{pod="b"}', values: 0x120}
      - {series: 'reachguard_enforcing{pod="a"}', values: 1x120}
      - {series: 'reachguard_enforcing{pod="b"}', values: 0x120}
      - {series: 'reachguard_paused{pod="a"}', values: 0x120}
      - {series: 'reachguard_policy_valid{pod="a"}', values: 1x120}
      - {series: 'reachguard_feed_known{pod="a",feed="services"}', values: 1x120}
      - {series: 'reachguard_certificate_expiry_timestamp_seconds{pod="a"}', values: 9000000x120}
      - {series: 'reachguard_rule_errors_total{pod="a",rule="range-overlap"}', values: 0x120}
      - {series: 'reachguard_review_duration_seconds_bucket{pod="a",le="0.1"}', values: 0+60x120}
      - {series: 'reachguard_review_duration_seconds_bucket{pod="a",le="+Inf"}', values: 0+60x120}
      - {series: 'reachguard_gate_omitted{pod="a"}', values: 0x120}
      - {series: 'reachguard_mode{pod="a",mode="enforce"}', values: 1x120}
      - {series: 'reachguard_self_test_passed{pod="a"}', values: 1x120}
      - {series: 'reachguard_webhook_up{pod="a",webhook="steady",failure_policy="Fail"}', values: 1x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2h, exp_samples: []}

  - name: the guard dies
    interval: 1m
    input_series:
      - {series: 'reachguard_leader{pod="a"}', values: 1x10 stale}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 17m
        exp_samples: [{labels: '{alertname="ReachguardAbsent"}', value: 1}]

  - name: a pause is no failure of the self-test, but may be forgotten
    interval: 1m
    input_series:
      - {series: 'reachguard_leader{pod="a"}', values: 1x120}
      - {series: 'reachguard_enforcing{pod="a"}', values: 0x120}
      - {series: 'reachguard_paused{pod="a"}', values: 1x120}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 61m
        exp_samples: [{labels: '{alertname="ReachguardPaused"}', value: 1}]

  - name: warn mode pages no one, and a self-test that fails there only warns
    interval: 1m
    input_series:
      - {series: 'reachguard_leader{pod="a"}', values: 1x120}
      - {series: 'reachguard_enforcing{pod="a"}', values: 0x120}
      - {series: 'reachguard_mode{pod="a",mode="warn"}', values: 1x120}
      - {series: 'reachguard_self_test_passed{pod="a"}', values: 1x60 0x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 60m, exp_samples: []}
      - expr: count by (alertname, severity) (ALERTS)
        eval_time: 90m
        exp_samples: [{labels: '{alertname="ReachguardSelfTestFailing",severity="warning"}', value: 1}]

  - name: webhooks go down in warn mode, across a change of leader, and one only briefly
    interval: 1m
    input_series:
      - {series: 'reachguard_leader{pod="a"}', values: 1x60}
      - {series: 'reachguard_mode{pod="a",mode="warn"}', values: 1x60}
      - series: 'reachguard_webhook_up{pod="a",kind="ValidatingWebhookConfiguration",configuration="shop",webhook="check.shop.example",failure_policy="Fail"}'
        values: 0x3 stale
      - series: 'reachguard_webhook_up{pod="b",kind="ValidatingWebhookConfiguration",configuration="shop",webhook="check.shop.example",failure_policy="Fail"}'
        values: _x4 0x16 1x40
      - series: 'reachguard_webhook_up{pod="a",kind="MutatingWebhookConfiguration",configuration="mesh",webhook="inject.mesh.example",failure_policy="Ignore"}'
        values: 0x20 1x40
      - series: 'reachguard_webhook_up{pod="a",kind="MutatingWebhookConfiguration",configuration="brief",webhook="brief.example",failure_policy="Fail"}'
        values: 0 0 1x58
    alert_rule_test:
      - alertname: ReachguardWebhookUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, impact: blocking, kind: ValidatingWebhookConfiguration, configuration: shop, webhook: check.shop.example}
            exp_annotations:
              summary: check.shop.example is down, and blocks requests.
              description: It belongs to ValidatingWebhookConfiguration shop. `reachguard why check.shop.example` names the cause and the fix.
      - alertname: ReachguardWebhookSkipped
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, impact: skipped, kind: MutatingWebhookConfiguration, configuration: mesh, webhook: inject.mesh.example}
            exp_annotations:
              summary: inject.mesh.example is down, and writes pass without it.
              description: It belongs to MutatingWebhookConfiguration mesh. `reachguard why inject.mesh.example` names the cause and the fix.
    promql_expr_test:
      - {expr: *firing, eval_time: 25m, exp_samples: []}

  - name: all else goes wrong
    interval: 1m
    input_series:
      - {series: 'reachguard_leader{pod="a"}', values: 1x120}
      - {series: 'reachguard_enforcing{pod="a"}', values: 0x120}
      - {series: 'reachguard_paused{pod="a"}', values: 0x120}
      - {series: 'reachguard_policy_valid{pod="a"}', values: 0x120}
      - {series: 'reachguard_feed_known{pod="a",feed="services"}', values: 0x120}
      - {series: 'reachguard_certificate_expiry_timestamp_seconds{pod="a"}', values: 86400x120}
      - {series: 'reachguard_rule_errors_total{pod="a",rule="range-overlap"}', values: 0+1x120}
      - {series: 'reachguard_review_duration_seconds_bucket{pod="a",le="0.5"}', values: 0x120}
      - {series: 'reachguard_review_duration_seconds_bucket{pod="a",le="1"}', values: 0+60x120}
      - {series: 'reachguard_review_duration_seconds_bucket{pod="a",le="+Inf"}', values: 0+60x120}
      - {series: 'reachguard_gate_omitted{pod="a"}', values: 3x120}
      - {series: 'reachguard_probe_limit_reached{pod="a"}', values: 1x120}
      - {series: 'reachguard_findings{pod="a",rule="pod-network-unreachable",action="warn"}', values: 1x120}
    promql_expr_test:
      - expr: *firing
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="ReachguardNotEnforcing"}', value: 1}
          - {labels: '{alertname="ReachguardPolicyInvalid"}', value: 1}
          - {labels: '{alertname="ReachguardFeedUnknown"}', value: 1}
          - {labels: '{alertname="ReachguardCertificateExpiring"}', value: 1}
          - {labels: '{alertname="ReachguardRuleErrors"}', value: 1}
          - {labels: '{alertname="ReachguardSlow"}', value: 1}
          - {labels: '{alertname="ReachguardGateFull"}', value: 1}
          - {labels: '{alertname="ReachguardProbeLimit"}', value: 1}
          - {labels: '{alertname="ReachguardPodNetworkUnreachable"}', value: 1}
    alert_rule_test:
      - alertname: ReachguardFeedUnknown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, feed: services}
            exp_annotations:
              summary: kube-reachguard cannot read services.
              description: The rules that need it deny nothing. Check the guard's RBAC permissions and its connection to the apiserver.
