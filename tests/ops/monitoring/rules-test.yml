rule_files:
  - ../../../ops/deploy/prometheus-rules.yml
tests:
  - interval: 1m
    input_series:
      - series: vestnik_alert{job="vestnik", alert="dead_letters"}
        values: 0 0 1 1 1 1 stale
    alert_rule_test:
      - { eval_time: 1m, alertname: VestnikAlert }
      - { eval_time: 5m, alertname: VestnikDown }
      - eval_time: 5m
        alertname: VestnikAlert
        exp_alerts:
          - exp_labels: { job: vestnik, alert: dead_letters, severity: warning }
            exp_annotations:
              summary: "Vestnik: dead_letters"
              runbook: "docs/operations/runbook.md#dead_letters"
      - eval_time: 9m
        alertname: VestnikDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: "Vestnik's web process or its database does not answer"
              runbook: "docs/operations/runbook.md#no-metrics"
