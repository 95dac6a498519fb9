# Vestnik evaluates the thresholds, so these rules fire for the same alerts as its home page.
groups:
  - name: vestnik
    rules:
      - alert: VestnikAlert
        expr: max by (job, alert) (vestnik_alert) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Vestnik: {{ $labels.alert }}"
          runbook: "docs/operations/runbook.md#{{ $labels.alert }}"
      - alert: VestnikDown
        expr: absent(vestnik_alert)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Vestnik's web process or its database does not answer"
          runbook: "docs/operations/runbook.md#no-metrics"
