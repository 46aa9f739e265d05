# Each check of `*firing` lists every alert that fires.
rule_files: [../rules/alerts.yml]
evaluation_interval: 1m
group_eval_order:
  - cltrace-apps
  - cltrace-sizes
  - cltrace-failures
  - cltrace-devices
  - cltrace-limits
  - cltrace-blind-spots

tests:
  - name: exporters that have never answered are one alert, and a tenfold outage another
    interval: 1m
    input_series:
      - {series: 'up{job="cltrace", instance="a"}', values: 0x20}
      - {series: 'up{job="named", instance="b"}', values: 1 0x19}
      - {series: 'cltrace_exporter_info{job="named", instance="b"}', values: 1 stale}
      - {series: 'up{job="other", instance="c"}', values: 0x20}
      - {series: 'up{job="cltrace", instance="drained"}', values: 0x20}
      - {series: 'kube_node_spec_unschedulable{node="drained"}', values: 1x20}
      - {series: 'up{job="cltrace", instance="0"}', values: 1x9 0x10}
      - {series: 'up{job="cltrace", instance="1"}', values: 1x9 0x10}
      - {series: 'up{job="cltrace", instance="2"}', values: 1x9 0x10}
      - {series: 'up{job="cltrace", instance="3"}', values: 1x9 0x10}
      - {series: 'up{job="cltrace", instance="4"}', values: 1x9 0x10}
      - {series: 'up{job="cltrace", instance="5"}', values: 1x9 0x10}
      - {series: 'up{job="cltrace", instance="6"}', values: 1x9 0x10}
      - {series: 'up{job="cltrace", instance="7"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: CltraceExporterDown, exp_alerts: []}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="CltraceExporterDown"}', value: 1}
      - expr: count by (at_least) (ALERTS)
        eval_time: 13m
        exp_samples: [{labels: '{at_least="1"}', value: 1}]
      - expr: count by (at_least) (ALERTS)
        eval_time: 16m
        exp_samples: [{labels: '{at_least="10"}', value: 1}]

  - name: a slow roll-out always has some exporter down, and is no outage
    interval: 1m
    input_series:
      - {series: 'up{job="cltrace", instance="a"}', values: 1 0x3 1x9}
      - {series: 'up{job="cltrace", instance="b"}', values: 1x3 0x3 1x6}
      - {series: 'up{job="cltrace", instance="c"}', values: 1x6 stale _x3 1x3}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1d])', eval_time: 14m}

  - name: a target vanishes, also while Kubernetes cannot be asked
    interval: 1m
    input_series:
      - {series: 'up{job="cltrace", instance="a"}', values: 1 stale}
      - {series: 'kube_node_info{node="a"}', values: 1 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: CltraceExporterMissing, exp_alerts: []}
      - {eval_time: 62m, alertname: CltraceExporterMissing, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="CltraceExporterMissing"}', value: 1}

  - name: a pod is Pending before it has a node, and another only while it starts
    interval: 1m
    input_series:
      - series: kube_pod_info{namespace="n", pod="cltrace-x", created_by_kind="DaemonSet", created_by_name="cltrace"}
        values: 1x12
      - {series: 'kube_pod_status_phase{namespace="n", pod="cltrace-x", phase="Pending"}', values: 1x12}
      - series: kube_pod_info{namespace="n", pod="cltrace-y", node="y", created_by_kind="DaemonSet", created_by_name="cltrace"}
        values: 1x12
      - {series: 'kube_pod_status_phase{namespace="n", pod="cltrace-y", phase="Pending"}', values: 1x5 0x6}
    promql_expr_test:
      - expr: count by (alertname, instance) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="CltraceExporterMissing", instance="pod cltrace-x"}', value: 1}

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

  - name: a cap is announced, though its counter is born at 1
    interval: 1m
    input_series:
      - {series: 'cltrace_series_overflows_total{instance="a", metric="m"}', values: _x2 1}
      - {series: 'cltrace_series_overflows_created{instance="a", metric="m"}', values: _x2 100}
      - {series: 'cltrace_series_overflows_total{instance="old", metric="m"}', values: 1x2}
      - {series: 'cltrace_series_overflows_created{instance="old", metric="m"}', values: -9999x2}
    alert_rule_test:
      - {eval_time: 1m, alertname: CltraceSeriesCapped, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: [{labels: '{alertname="CltraceSeriesCapped"}', value: 1}]

  - name: a backlog is a ticket after 10 minutes, and a loss at once
    interval: 1m
    input_series:
      - {series: 'cltrace_delivery_backlog_age_seconds{instance="a", destination="logs"}', values: 0+60x12}
      - {series: 'cltrace_delivery_lost_total{instance="a", destination="spool"}', values: 3x10 4 4}
    alert_rule_test:
      - {eval_time: 10m, alertname: CltraceDeliveryBacklog, exp_alerts: []}
      - {eval_time: 10m, alertname: CltraceDeliveryLoss, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="CltraceDeliveryBacklog"}', value: 1}
          - {labels: '{alertname="CltraceDeliveryLoss"}', value: 1}
