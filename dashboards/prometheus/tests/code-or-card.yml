# Which of an app, a card and a driver version is blamed.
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
  - name: an app that fails everywhere blames no card
    interval: 1m
    input_series:
      - {series: 'cltrace_app_failed{instance="a", app="x", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="b", app="x", device="d", driver_version="2"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="a", app="y", device="d", driver_version="1"}', values: 0x4}
      - {series: 'cltrace_app_failed{instance="b", app="y", device="d", driver_version="2"}', values: 0x4}
    alert_rule_test:
      - {eval_time: 4m, alertname: CltraceDeviceFailsEveryApp, exp_alerts: []}
      - {eval_time: 4m, alertname: CltraceDriverVersionFailsEveryApp, exp_alerts: []}
    promql_expr_test:
      - expr: cltrace:app_devices:failed1h{app="x"} / cltrace:app_devices:ran1h
        eval_time: 4m
        exp_samples: [{labels: '{app="x"}', value: 1}]

  - name: two broken apps blame no card either
    interval: 1m
    input_series:
      - {series: 'cltrace_app_failed{instance="a", app="x", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="b", app="x", device="d", driver_version="2"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="a", app="y", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="b", app="y", device="d", driver_version="2"}', values: 1x4}
    alert_rule_test:
      - {eval_time: 4m, alertname: CltraceDeviceFailsEveryApp, exp_alerts: []}
      - {eval_time: 4m, alertname: CltraceDriverVersionFailsEveryApp, exp_alerts: []}
    promql_expr_test:
      - expr: cltrace:app_devices:failed1h{app="x"} / cltrace:app_devices:ran1h
        eval_time: 4m
        exp_samples: [{labels: '{app="x"}', value: 1}]

  - name: a card on which every app fails
    interval: 1m
    input_series:
      - {series: 'cltrace_app_failed{instance="a", app="x", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="a", app="y", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="b", app="x", device="d", driver_version="2"}', values: 0x4}
      - {series: 'cltrace_app_failed{instance="b", app="y", device="d", driver_version="2"}', values: 0x4}
    promql_expr_test:
      - expr: count by (alertname, instance, driver_version) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="CltraceDeviceFailsEveryApp", instance="a", driver_version="1"}', value: 1}

  - name: a card on which half of them pass is not blamed
    interval: 1m
    input_series:
      - {series: 'cltrace_app_failed{instance="a", app="x", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="a", app="y", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="a", app="v", device="d", driver_version="1"}', values: 0x4}
      - {series: 'cltrace_app_failed{instance="a", app="w", device="d", driver_version="1"}', values: 0x4}
      - {series: 'cltrace_app_failed{instance="b", app="x", device="d", driver_version="2"}', values: 0x4}
      - {series: 'cltrace_app_failed{instance="b", app="y", device="d", driver_version="2"}', values: 0x4}
    alert_rule_test:
      - {eval_time: 4m, alertname: CltraceDeviceFailsEveryApp, exp_alerts: []}
      - {eval_time: 4m, alertname: CltraceDriverVersionFailsEveryApp, exp_alerts: []}
    promql_expr_test:
      - expr: cltrace:app_devices:failed1h{app="x"} / cltrace:app_devices:ran1h
        eval_time: 4m
        exp_samples: [{labels: '{app="x"}', value: 0.5}]

  - name: a driver version under which every app fails is one ticket
    interval: 1m
    input_series:
      - {series: 'cltrace_app_failed{instance="a", app="x", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="a", app="y", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="b", app="x", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="b", app="y", device="d", driver_version="1"}', values: 1x4}
      - {series: 'cltrace_app_failed{instance="c", app="x", device="d", driver_version="2"}', values: 0x4}
      - {series: 'cltrace_app_failed{instance="c", app="y", device="d", driver_version="2"}', values: 0x4}
    promql_expr_test:
      - expr: count by (alertname, instance, driver_version) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="CltraceDriverVersionFailsEveryApp", driver_version="1"}', value: 1}
