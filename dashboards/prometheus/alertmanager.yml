route:
  receiver: tickets
  # Not by alert or app: one reset raises several alerts in several apps, and is one page.
  group_by: [instance, device]
  # Two scrapes and evaluations, so that the driver's event and its incidents arrive together.
  group_wait: 45s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    - matchers: ['severity="critical"']
      receiver: pages

# A process that notices the reset minutes later must not page again.
inhibit_rules:
  - source_matchers: ['alertname=~"CltraceDriverReset|CltraceDeviceLost|CltraceHardwareError"']
    target_matchers: ['alertname=~"Cltrace.+"', 'app=~".+"']
    equal: [instance, device]
  - source_matchers: ['alertname="CltraceDeviceLost"']
    target_matchers: ['alertname=~"CltraceDriverReset|CltraceHardwareError"']
    equal: [instance, device]
  - source_matchers: ['alertname=~"Cltrace.+"', 'severity="critical"', 'device=~".+"']
    target_matchers: ['alertname="CltraceDriverFault"']
    equal: [instance, device]

# Nothing is sent until each receiver has an integration, such as:
#   webhook_configs:
#     - url: YOUR_URL
receivers:
  - name: pages
  - name: tickets
