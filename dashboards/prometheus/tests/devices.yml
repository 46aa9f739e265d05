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
  - name: a lost card pages through a long reboot that does not help, and a new pod ends it
    interval: 1m
    input_series:
      - {series: 'cltrace_device_trouble{instance="a", pod="1", device="d", kind="lost"}', values: _ 1 stale}
      - {series: 'cltrace_device_health{instance="a", pod="1", device="d", state="unusable"}', values: 0 1 stale}
      - {series: 'cltrace_device_trouble{instance="a", pod="2", device="d", kind="lost"}', values: _x20 1 0x2}
      - {series: 'cltrace_device_health{instance="a", pod="2", device="d", state="unusable"}', values: _x20 1 0x2}
      - {series: 'cltrace_device_health{instance="a", device="e", state="suspect"}', values: 1x23}
    alert_rule_test:
      - {eval_time: 21m, alertname: CltraceDeviceUnusable, exp_alerts: []}
      - {eval_time: 21m, alertname: CltraceDeviceLost, exp_alerts: []}
    promql_expr_test:
      - expr: sum by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 23m
        exp_samples:
          - {labels: '{alertname="CltraceDeviceLost"}', value: 20}
          - {labels: '{alertname="CltraceDeviceUnusable"}', value: 20}

  - name: a hardware error's severity follows the vendor's action, and a traced fault is no ticket
    interval: 1m
    input_series:
      - {series: 'cltrace_device_trouble{instance="a", device="63", kind="hardware", action="none"}', values: 1 0}
      - {series: 'cltrace_failing{instance="a", device="63", app="x", cause="hardware_error"}', values: 1 0}
      - {series: 'cltrace_device_trouble{instance="a", device="48", kind="hardware", action="reset_gpu"}', values: 1 0}
      - {series: 'cltrace_device_trouble{instance="a", device="48", kind="hardware", action="none"}', values: 1 0}
      - {series: 'cltrace_failing{instance="a", device="unlogged", app="x", cause="hardware_error"}', values: 1 0}
      - {series: 'cltrace_device_trouble{instance="a", device="untraced", kind="fault"}', values: 1 0}
      - {series: 'cltrace_device_trouble{instance="a", device="traced", kind="fault"}', values: 1 0}
      - {series: 'cltrace_failing{instance="a", device="traced", app="x", cause="kernel_fault"}', values: 1 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: CltraceHardwareError, exp_alerts: []}
      - {eval_time: 1m, alertname: CltraceDriverFault, exp_alerts: []}
    promql_expr_test:
      - expr: count by (alertname, device, severity) (ALERTS)
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="CltraceHardwareError", device="63", severity="warning"}', value: 1}
          - {labels: '{alertname="CltraceHardwareError", device="48", severity="critical"}', value: 1}
          - {labels: '{alertname="CltraceHardwareError", device="unlogged", severity="critical"}', value: 1}
          - {labels: '{alertname="CltraceDriverFault", device="untraced", severity="warning"}', value: 1}
          - {labels: '{alertname="CltraceKernelFault", device="traced", severity="critical"}', value: 1}

  - name: an untraced process's reset is not laid on the target's app
    interval: 1m
    input_series:
      - {series: 'cltrace_device_reset{instance="b:1", app="cltrace-exporter", device="d", xid="8", process="Xorg"}', values: 1 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: CltraceDriverReset, exp_alerts: []}
      - eval_time: 0m
        alertname: CltraceDriverReset
        exp_alerts:
          - exp_labels: {severity: critical, instance: "b:1", device: d, xid: "8", process: Xorg}
            exp_annotations:
              summary: Driver reset on b:1 d
              description: >-
                The device hung or was reset (Xid 8); the driver names the process Xorg. Every process
                that uses the device may have lost its work.
              incident_url: http://b:1/incidents?device=d
              incidents_url: http://b:1/incidents?device=d
              dashboard_url: http://localhost:3000/d/cltrace-resets?from=now-1h&var-instance=b%3A1&var-device=d
              runbook_url: http://b:1/runbook#cltracedriverreset
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 0m
        exp_samples: [{labels: '{alertname="CltraceDriverReset"}', value: 1}]
