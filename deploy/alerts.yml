# Example Prometheus alerts, for one cluster that is scraped as the job "cain".
# docs/reference/monitoring.md says what to do about each.
groups:
  - name: cain
    rules:
      - alert: CainNodeDown
        expr: up{job="cain"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer scrapes"}
      - alert: CainNoLeader
        expr: absent(cain_is_leader == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No node leads, so no agent can act"}
      - alert: CainForked
        expr: max(cain_forked) == 1
        labels: {severity: critical}
        annotations: {summary: "The cluster has certified two histories, and admits no action"}
      - alert: CainNodeNotReady
        expr: cain_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} runs but cannot serve requests"}
      - alert: CainFrequentElections
        expr: max(delta(cain_raft_term[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: "The cluster held more than five elections in 15 minutes"}
      - alert: CainFollowerUnreachable
        expr: min by (follower) (cain_follower_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The leader cannot reach {{ $labels.follower }}"}
      - alert: CainFollowerBehind
        expr: max by (follower) (cain_follower_lag_records) > 10000
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.follower }} is {{ $value }} records behind"}
      - alert: CainJournalIncomplete
        expr: cain_journal_missing_records > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} lacks {{ $value }} older records"}
      - alert: CainSlowCommits
        expr: histogram_quantile(0.99, sum by (le) (rate(cain_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One commit in a hundred takes over half a second"}
      - alert: CainCommandsFailing
        expr: sum(rate(cain_replies_total{code=~"UNAVAILABLE|OUTCOME_UNKNOWN|RATE_LIMITED"}[5m])) / sum(rate(cain_replies_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of commands get no decision"}
      - alert: CainDiskNearlyFull
        expr: cain_disk_nearly_full == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The disk of {{ $labels.instance }} is nearly full"}
      - alert: CainClockSkew
        expr: abs(cain_clock_skew_seconds) > 2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The clock of {{ $labels.instance }} differs from the cluster's by {{ $value }} seconds"}
      - alert: CainCertificateExpiring
        expr: cain_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations: {summary: "A certificate of {{ $labels.instance }} expires within 30 days"}
      - alert: CainApprovalsWaiting
        expr: max(cain_pending_approvals) > 0
        for: 30m
        labels: {severity: info}
        annotations: {summary: "Requests for approval have been pending throughout the last 30 minutes"}
      - alert: CainUnknownActions
        expr: max(cain_unknown_actions) > 0
        for: 1h
        labels: {severity: info}
        annotations: {summary: "{{ $value }} actions have no known outcome"}
