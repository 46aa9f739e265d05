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
  - name: each kind of failure fires until its exporter ends it
    interval: 1m
    input_series:
      - {series: 'cltrace_failing{instance="a", app="x", device="d", cause="kernel_fault"}', values: _ 1 0}
      - {series: 'cltrace_failing{instance="a", app="x", device="d", cause="memory_exhausted"}', values: _ 1 0}
      - {series: 'cltrace_failing{instance="a", app="x", device="d", cause="process_died"}', values: _ 1 0}
      - {series: 'cltrace_failing{instance="a", app="x", device="d", cause="long_build"}', values: _ 1 0}
      - {series: 'cltrace_failing{instance="a", app="x", device="d", cause="invalid_call"}', values: 1 1 1}
      - {series: 'cltrace_recent_hazards{instance="a", app="x", device="d", cause="cut_short"}', values: _ 1 0}
      - {series: 'cltrace_recent_hazards{instance="a", app="x", device="d", cause="growing_memory"}', values: 1 1 1}
    alert_rule_test:
      - {eval_time: 2m, alertname: CltraceKernelFault, exp_alerts: []}
      - {eval_time: 2m, alertname: CltraceMemoryExhausted, exp_alerts: []}
      - {eval_time: 2m, alertname: CltraceProcessDied, exp_alerts: []}
      - {eval_time: 2m, alertname: CltraceApplicationFailure, exp_alerts: []}
      - {eval_time: 2m, alertname: CltraceHazard, exp_alerts: []}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="CltraceKernelFault"}', value: 1}
          - {labels: '{alertname="CltraceMemoryExhausted"}', value: 1}
          - {labels: '{alertname="CltraceProcessDied"}', value: 1}
          - {labels: '{alertname="CltraceApplicationFailure"}', value: 1}
          - {labels: '{alertname="CltraceHazard"}', value: 1}

  - name: a spike is 20 errors of one owner's app, and over 1 in 1,000 launches
    interval: 1m
    input_series:
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="spread", window="10m"}', values: 10}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="spread", window="30m"}', values: 10}
      - {series: 'cltrace_recent_out_of_resources{instance="b", app="spread", window="10m"}', values: 10}
      - {series: 'cltrace_recent_out_of_resources{instance="b", app="spread", window="30m"}', values: 10}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="few", window="10m"}', values: 19}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="few", window="30m"}', values: 19}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="busy", window="10m"}', values: 20}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="busy", window="30m"}', values: 20}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="shared", owner="p", window="10m"}', values: 10}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="shared", owner="p", window="30m"}', values: 10}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="shared", owner="q", window="10m"}', values: 10}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="shared", owner="q", window="30m"}', values: 10}
      - {series: 'cltrace_recent_launches{instance="a", app="spread", window="10m"}', values: 19999}
      - {series: 'cltrace_recent_launches{instance="a", app="few", window="10m"}', values: 0}
      - {series: 'cltrace_recent_launches{instance="a", app="busy", window="10m"}', values: 0}
      - {series: 'cltrace_recent_launches{instance="b", app="busy", window="10m"}', values: 20000}
      - {series: 'cltrace_recent_launches{instance="a", app="shared", owner="p", window="10m"}', values: 0}
      - {series: 'cltrace_recent_launches{instance="a", app="shared", owner="q", window="10m"}', values: 0}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="dead", cause="undetermined", fatal="true", window="30m"}', values: 1}
    promql_expr_test:
      - expr: count by (alertname, app, cause) (ALERTS)
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="CltraceOutOfResourcesSpike", app="spread"}', value: 1}
          - {labels: '{alertname="CltraceOutOfResourcesSpike", app="dead", cause="undetermined"}', value: 1}

  - name: a minute's burst in a busy app is one page with its main cause, and lasts
    interval: 1m
    input_series:
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="x", cause="launch_limits", window="1m"}', values: _ 90 0x24}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="x", cause="launch_limits", window="10m"}', values: _ 90x9 0x15}
      - {series: 'cltrace_recent_out_of_resources{instance="a", app="x", cause="launch_limits", window="30m"}', values: _ 90x25}
      - {series: 'cltrace_recent_out_of_resources{instance="b", app="x", cause="undetermined", window="30m"}', values: 2x26}
      - {series: 'cltrace_recent_launches{instance="a", app="x", window="1m"}', values: 50000x26}
      - {series: 'cltrace_recent_launches{instance="a", app="x", window="10m"}', values: 500000x26}
    alert_rule_test:
      - {eval_time: 0m, alertname: CltraceOutOfResourcesSpike, exp_alerts: []}
      - {eval_time: 23m, alertname: CltraceOutOfResourcesSpike, exp_alerts: []}
    promql_expr_test:
      - expr: &minutes sum by (alertname, cause) (count_over_time(ALERTS{alertstate="firing"}[2h]))
        eval_time: 25m
        exp_samples: [{labels: '{alertname="CltraceOutOfResourcesSpike", cause="launch_limits"}', value: 21}]

  - name: a stall fires only if it lasts, and outlasts a roll-out
    interval: 1m
    input_series:
      - {series: 'cltrace_stalled{instance="a", app="x", device="d"}', values: 0 1 0 1 1 stale _ 1 0}
      - {series: 'cltrace_last_incident_info{instance="a", app="x", device="d", cause="long_running", kernel="k"}', values: 1x9}
      - {series: 'cltrace_last_incident_info{instance="a", app="y", device="d", cause="long_running", kernel="l"}', values: 1x9}
    alert_rule_test:
      - eval_time: 4m
        alertname: CltraceStall
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, app: x, device: d}
            exp_annotations:
              summary: Stalled work in x on a d
              description: Work is over a minute past its limit or its usual time, and has given no error. It is kernel k.
              incidents_url: http://a:10473/incidents?app=x&device=d
              dashboard_url: http://localhost:3000/d/cltrace-sizes?from=now-1h&var-app=x
              runbook_url: http://a:10473/runbook#cltracestall
      - {eval_time: 1m, alertname: CltraceStall, exp_alerts: []}
      - {eval_time: 8m, alertname: CltraceStall, exp_alerts: []}
    promql_expr_test:
      - {expr: *minutes, eval_time: 9m, exp_samples: [{labels: '{alertname="CltraceStall"}', value: 4}]}

  - name: a target's app label is not blamed, and a page's words and links outlast its node
    interval: 1m
    input_series:
      - series: cltrace_failing{instance="gpu1", app="cltrace-exporter", pod="p", team="t",
          exported_app="a\"b", device="d", cause="kernel_fault", incident="1f", confidence="likely", kernel="k"}
        values: 1 stale
    alert_rule_test:
      - eval_time: 9m
        alertname: CltraceKernelFault
        exp_alerts:
          - exp_labels: {severity: critical, instance: gpu1, team: t, app: a"b, device: d,
              cause: kernel_fault, incident: 1f, confidence: likely, kernel: k}
            exp_annotations:
              summary: Kernel fault in a"b on gpu1 d
              description: Cause kernel_fault (likely), in kernel k.
              incident_url: http://gpu1:10473/incidents/1f
              incidents_url: http://gpu1:10473/incidents?app=a%22b&device=d
              dashboard_url: http://localhost:3000/d/cltrace-fleet?from=now-1h&var-app=a%22b
              runbook_url: http://gpu1:10473/runbook#cltracekernelfault
    promql_expr_test: []
