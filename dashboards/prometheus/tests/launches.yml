# Each launch counts once, and a series' first sample only if it is new.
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
  - name: a new series counts in full
    interval: 1m
    input_series:
      - {series: 'cltrace_launches_total{instance="a", app="x", kernel="k"}', values: _x4 7 9x9}
      - {series: 'cltrace_new_launches{instance="a", app="x", kernel="k"}', values: _x4 7 9x3 stale}
    promql_expr_test:
      - expr: sum(sum_over_time(cltrace:launches:sum1m[1h]))
        eval_time: 14m
        exp_samples: [{labels: '{}', value: 9}]

  - name: only the growth of an old series counts
    interval: 1m
    input_series:
      - {series: 'cltrace_launches_total{instance="a", app="x", kernel="k"}', values: _x4 7 9x9}
    promql_expr_test:
      - expr: sum(sum_over_time(cltrace:launches:sum1m[1h]))
        eval_time: 14m
        exp_samples: [{labels: '{}', value: 2}]

  - name: a failed scrape just after the first launches loses none, and counts none twice
    interval: 1m
    input_series:
      - {series: 'cltrace_launches_total{instance="a", app="x", kernel="k"}', values: _ 7 8 stale 9x10}
      - {series: 'cltrace_new_launches{instance="a", app="x", kernel="k"}', values: _ 7 8 stale 9 9 stale}
    promql_expr_test:
      - expr: sum(sum_over_time(cltrace:launches:sum1m[1h]))
        eval_time: 14m
        exp_samples: [{labels: '{}', value: 9}]

  - name: a new pod's counts are not new
    interval: 1m
    input_series:
      - {series: 'cltrace_launches_total{instance="a", pod="1", app="x", kernel="k"}', values: _ 7x3 stale}
      - {series: 'cltrace_new_launches{instance="a", pod="1", app="x", kernel="k"}', values: _ 7x2 stale}
      - {series: 'cltrace_launches_total{instance="a", pod="2", app="x", kernel="k"}', values: _x5 7 7 9x7}
    promql_expr_test:
      - expr: sum(sum_over_time(cltrace:launches:sum1m[1h]))
        eval_time: 14m
        exp_samples: [{labels: '{}', value: 9}]

  - name: a lost state folder begins at 0
    interval: 1m
    input_series:
      - {series: 'cltrace_launches_total{instance="a", app="x", kernel="k"}', values: 50x5 3x8}
    promql_expr_test:
      - expr: sum(sum_over_time(cltrace:launches:sum1m[1h]))
        eval_time: 14m
        exp_samples: [{labels: '{}', value: 3}]

  - name: the scrape at the first whole minute fails
    interval: 30s
    input_series:
      - {series: 'cltrace_launches_total{instance="a", app="x", kernel="k"}', values: _ 7 stale 9x9}
      - {series: 'cltrace_new_launches{instance="a", app="x", kernel="k"}', values: _ 7 stale 9x7 stale}
    promql_expr_test:
      - expr: sum(sum_over_time(cltrace:launches:sum1m[1h]))
        eval_time: 14m
        exp_samples: [{labels: '{}', value: 9}]
