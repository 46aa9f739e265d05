# Each check of `*firing` lists every alert that fires.
rule_files: [../rules/counts.yml, ../rules/conditions.yml, ../rules/alerts.yml]
evaluation_interval: 1m
group_eval_order:
  - cltrace-counts
  - cltrace-counts-by-size
  - cltrace-conditions
  - cltrace-peers
  - cltrace-failures
  - cltrace-devices
  - cltrace-limits
  - cltrace-blind-spots

tests:
  - name: an exporter has never answered
    interval: 1m
    input_series:
      - series: up{job="cltrace", instance="a"}
        values: 0x10
      - series: up{job="other", instance="b"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 3m, alertname: CltraceExporterDown, exp_alerts: []}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="CltraceExporterDown"}', value: 1}

  - name: an exporter is stuck
    interval: 1m
    input_series:
      - series: cltrace_exporter_last_round_timestamp_seconds{instance="a"}
        values: 0+60x9 540x9 1200+60x3
    alert_rule_test:
      - {eval_time: 9m, alertname: CltraceExporterStuck, exp_alerts: []}
      - {eval_time: 21m, alertname: CltraceExporterStuck, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="CltraceExporterStuck"}', value: 1}

  - name: kernel_log is down
    interval: 1m
    input_series:
      - series: cltrace_source_up{instance="a", source="kernel_log"}
        values: 1 0x9 1
    alert_rule_test:
      - {eval_time: 3m, alertname: CltraceKernelLogUnreadable, exp_alerts: []}
      - {eval_time: 11m, alertname: CltraceKernelLogUnreadable, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="CltraceKernelLogUnreadable"}', value: 1}

  - name: store is down
    interval: 1m
    input_series:
      - series: cltrace_source_up{instance="a", source="store"}
        values: 1 0x9 1
    alert_rule_test:
      - {eval_time: 3m, alertname: CltraceSourceDown, exp_alerts: []}
      - {eval_time: 11m, alertname: CltraceSourceDown, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="CltraceSourceDown"}', value: 1}

  - name: records are lost
    interval: 1m
    input_series:
      - series: cltrace_exporter_info{instance="a"}
        values: 1x20
      - series: cltrace_records_lost_total{instance="a", app="x"}
        values: 0x4 9x15
    alert_rule_test:
      - {eval_time: 4m, alertname: CltraceRecordsLost, exp_alerts: []}
      - {eval_time: 16m, alertname: CltraceRecordsLost, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="CltraceRecordsLost"}', value: 1}

  - name: log lines are lost
    interval: 1m
    input_series:
      - series: cltrace_exporter_info{instance="a"}
        values: 1x20
      - series: cltrace_kernel_log_lines_lost_total{instance="a"}
        values: 0x4 9x15
    alert_rule_test:
      - {eval_time: 4m, alertname: CltraceRecordsLost, exp_alerts: []}
      - {eval_time: 16m, alertname: CltraceRecordsLost, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="CltraceRecordsLost"}', value: 1}

  - name: a recording is unreadable
    interval: 1m
    input_series:
      - series: cltrace_unreadable_files{instance="a"}
        values: 0 1x19 0
    alert_rule_test:
      - {eval_time: 5m, alertname: CltraceRecordingsUnreadable, exp_alerts: []}
      - {eval_time: 21m, alertname: CltraceRecordingsUnreadable, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="CltraceRecordingsUnreadable"}', value: 1}
