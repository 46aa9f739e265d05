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
  - name: a device fails alone
    interval: 1m
    input_series:
      - {series: 'cltrace_recent_failures_at_size{instance="a", app="x", device="d", kernel="k", size_class="64"}', values: 20x10}
      - {series: 'cltrace_recent_launches_at_size{instance="a", app="x", device="d", kernel="k", size_class="64"}', values: 100x10}
      - {series: 'cltrace:launches:sum1m{app="x", kernel="k", dimension="work_items", size_class="64"}', values: 200}
    alert_rule_test:
      - {eval_time: 4m, alertname: CltraceDeviceUnlikePeers, exp_alerts: []}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="CltraceDeviceUnlikePeers"}', value: 1}

  - name: devices that fail alike are quiet, also once one of them has gone
    interval: 1m
    input_series:
      - {series: 'cltrace_recent_failures_at_size{instance="a", app="x", device="d", kernel="k", size_class="64"}', values: 20x10}
      - {series: 'cltrace_recent_launches_at_size{instance="a", app="x", device="d", kernel="k", size_class="64"}', values: 100x10}
      - {series: 'cltrace_recent_failures_at_size{instance="b", app="x", device="d", kernel="k", size_class="64"}', values: 20 stale}
      - {series: 'cltrace_recent_launches_at_size{instance="b", app="x", device="d", kernel="k", size_class="64"}', values: 100 stale}
      - {series: 'cltrace:launches:sum1m{app="x", kernel="k", dimension="work_items", size_class="64"}', values: 200}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1d])', eval_time: 10m}

  - name: a peer that runs other sizes proves nothing
    interval: 1m
    input_series:
      - {series: 'cltrace_recent_failures_at_size{instance="a", app="x", device="d", kernel="k", size_class="64"}', values: 20x10}
      - {series: 'cltrace_recent_launches_at_size{instance="a", app="x", device="d", kernel="k", size_class="64"}', values: 100x10}
      - {series: 'cltrace:launches:sum1m{app="x", kernel="k", dimension="work_items", size_class="64"}', values: 100}
      - {series: 'cltrace:launches:sum1m{app="x", kernel="k", dimension="work_items", size_class="8"}', values: 100}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1d])', eval_time: 10m}

  - name: a peer with few launches proves nothing
    interval: 1m
    input_series:
      - {series: 'cltrace_recent_failures_at_size{instance="a", app="x", device="d", kernel="k", size_class="64"}', values: 20x10}
      - {series: 'cltrace_recent_launches_at_size{instance="a", app="x", device="d", kernel="k", size_class="64"}', values: 100x10}
      - {series: 'cltrace:launches:sum1m{app="x", kernel="k", dimension="work_items", size_class="64"}', values: 105}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1d])', eval_time: 10m}

  - name: two apps fill a device together
    interval: 1m
    input_series:
      - series: cltrace_device_memory_bytes{instance="a", device="d"}
        values: 100x20
      - series: cltrace_memory_live_bytes{instance="a", app="x", device="d"}
        values: 50x20
      - series: cltrace_memory_live_bytes{instance="a", app="y", device="d"}
        values: 30x4 45x9 30x5
    alert_rule_test:
      - {eval_time: 4m, alertname: CltraceMemoryNearLimit, exp_alerts: []}
      - {eval_time: 15m, alertname: CltraceMemoryNearLimit, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="CltraceMemoryNearLimit"}', value: 1}

  - name: an untraced process fills a device
    interval: 1m
    input_series:
      - series: cltrace_device_memory_bytes{instance="a", device="d"}
        values: 100x10
      - series: cltrace_memory_live_bytes{instance="a", app="x", device="d"}
        values: 5x10
      - series: cltrace_device_memory_used_bytes{instance="a", device="d"}
        values: 95x10
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="CltraceMemoryNearLimit"}', value: 1}

  - name: a leak fires until it stops
    interval: 1m
    input_series:
      - series: cltrace_device_memory_bytes{instance="a", device="d"}
        values: 1000x90
      - series: cltrace_memory_live_bytes{instance="a", app="x", device="d"}
        values: 100+5x60 400x29
    alert_rule_test:
      - {eval_time: 80m, alertname: CltraceMemoryLeak, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CltraceMemoryLeak"}', value: 1}

  - name: one large allocation is no leak
    interval: 1m
    input_series:
      - series: cltrace_device_memory_bytes{instance="a", device="d"}
        values: 1000x90
      - series: cltrace_memory_live_bytes{instance="a", app="x", device="d"}
        values: 100x30 800x59
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1d])', eval_time: 90m}

  - name: growth far from the limit is quiet
    interval: 1m
    input_series:
      - series: cltrace_device_memory_bytes{instance="a", device="d"}
        values: 100000x90
      - series: cltrace_memory_live_bytes{instance="a", app="x", device="d"}
        values: 100+5x90
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1d])', eval_time: 90m}

  - name: a run time nears the watchdog
    interval: 1m
    input_series:
      - series: cltrace_kernel_watchdog_ratio{instance="a", app="x", device="d", kernel="k"}
        values: 0.5 0.8 0.5
    alert_rule_test:
      - {eval_time: 0m, alertname: CltraceRunTimeNearWatchdog, exp_alerts: []}
      - {eval_time: 2m, alertname: CltraceRunTimeNearWatchdog, exp_alerts: []}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="CltraceRunTimeNearWatchdog"}', value: 1}
