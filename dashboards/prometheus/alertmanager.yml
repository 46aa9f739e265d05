route:
  receiver: tickets
  # A device's trouble is one notification, however many alerts it raises.
  group_by: [instance, device]
  # Two scrapes and evaluations, so that the driver's event and its incidents arrive together.
  group_wait: 45s
  # A failure that comes just after its group was resolved waits this long.
  group_interval: 1m
  repeat_interval: 4h
  routes:
    # With the exporter's --owner-label, an app's alerts name its namespace or account. Copy this
    # route and its receivers for each owner who has a pager.
    - matchers: ['owner="example-team"', 'app=~".+"']
      receiver: example-team-tickets
      group_by: [owner, app, cause]
      routes:
        - matchers: ['severity="critical"']
          receiver: example-team-pages
    - matchers: ['severity="critical"']
      receiver: pages
      routes:
        # The same trouble with many exporters is one notification.
        - &by_name
          matchers: ['device=""', 'alertname!="CltraceOutOfResourcesSpike"']
          group_by: [alertname]
        # So is an app's, on however many devices.
        - &by_app
          matchers: ['app=~".+"']
          group_by: [owner, app, cause]
    - *by_name
    - *by_app

# Only a cause mutes its effects. An empty `cause` matches the alerts that have none.
inhibit_rules:
  # A process that notices the reset minutes later must not page again.
  - source_matchers: ['alertname=~"CltraceDriverReset|CltraceDeviceUnusable"']
    target_matchers:
      - alertname=~"Cltrace(Stall|ProcessDied|ApplicationFailure)"
      - cause=~"|process_died|undetermined"
    equal: [instance, device]
  - source_matchers: ['alertname="CltraceDriverReset"']
    target_matchers: ['alertname="CltraceRunTimeNearWatchdog"']
    equal: [instance, device, app]
  # Nothing runs on a lost device, so whatever fails there follows from that.
  - source_matchers: ['alertname="CltraceDeviceLost"']
    target_matchers:
      - alertname=~"Cltrace.+"
      - alertname!~"Cltrace(DeviceLost|DeviceUnusable|Hazard)"
    equal: [instance, device]
  - source_matchers: ['alertname="CltraceDeviceUnusable"']
    target_matchers: ['alertname=~"CltraceDevice(UnlikePeers|FailsEveryApp)"']
    equal: [instance, device]
  - source_matchers: ['alertname=~"Cltrace(DriverReset|HardwareError)"', 'severity="critical"']
    target_matchers: ['alertname="CltraceDriverFault"']
    equal: [instance, device]

# Nothing is sent until each receiver has an integration, such as:
#   webhook_configs:
#     - url: YOUR_URL
receivers:
  - name: pages
  - name: tickets
  - name: example-team-pages
  - name: example-team-tickets
