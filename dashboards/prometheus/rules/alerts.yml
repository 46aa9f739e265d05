# Annotations look their facts up in `_info` series, so that a new fact is no new alert.
# docs/dashboards.md says where the links get their addresses.
groups:
  - name: cltrace-failures
    rules:
      # A first one pages only if it cost a context, and a spike in any case. The incident's cause
      # puts it on the same page as that cause's alert. The last part is for an exporter that is too
      # old to tell.
      - alert: CltraceOutOfResourcesSpike
        expr: |
          cltrace:out_of_resources:sum10m * on (job, instance, app, device) group_right ()
            (cltrace:incidents:fatal1h and cltrace:incidents:recent10m)
          or on (job, instance, app, device) (cltrace:out_of_resources:sum10m >= 20)
            * on (job, instance, app, device) group_right () (
              cltrace:incidents:fatal1h
              or on (job, instance, app, device) present_over_time(
                cltrace:incidents:recent10m{cause=~"memory_exhausted|buffer_too_large"}[10m]
              )
            )
          or on (job, instance, app, device) cltrace:out_of_resources:sum10m >= 20
          or on (job, instance, app, device) cltrace:out_of_resources:sum10m
            unless on (job, instance) present_over_time(cltrace_exporter_link_info[15m])
            unless on (job, instance) cltrace:exporter_link_info:seen
        labels: {severity: critical}
        annotations:
          summary: >-
            CL_OUT_OF_RESOURCES in {{ $labels.app }} on {{ $labels.instance }} {{ $labels.device }}
          description: >-
            {{ $value }} in the last 10 minutes. {{ with printf
            "cltrace:last_incident_info:seen{instance=%q, app=%q, device=%q, cause=%q}"
            $labels.instance $labels.app $labels.device $labels.cause | query }}{{ with (first
            .).Labels }}Cause {{ .cause }} ({{ .confidence }}){{ with .kernel }}, in kernel {{ . }}{{
            end }}{{ with .size }}, at {{ . }}{{ end }}{{ with .xid }}; Xid {{ . }}{{ end }}.{{ end
            }}{{ else }}The code alone does not tell the cause; the incident does.{{ end }}
          incident_url: &incident '{{ with printf "cltrace:exporter:link{instance=%q}"
            $labels.instance | query }}{{ first . | label "url" }}{{ else }}http://{{
            $labels.instance }}{{ end }}/incidents{{ with printf
            "cltrace:last_incident_info:seen{instance=%q, app=%q, device=%q, cause=%q}"
            $labels.instance $labels.app $labels.device $labels.cause | query }}/{{ first . | label
            "incident" }}{{ else }}?app={{ $labels.app | urlquery }}&device={{ $labels.device |
            urlquery }}{{ end }}'
          incidents_url: &incidents '{{ with printf "cltrace:exporter:link{instance=%q}"
            $labels.instance | query }}{{ first . | label "url" }}{{ else }}http://{{
            $labels.instance }}{{ end }}/incidents?app={{ $labels.app | urlquery }}&device={{
            $labels.device | urlquery }}'
          dashboard_url: &app_dashboard '{{ range query "cltrace:grafana:link" }}{{ .Labels.url }}{{
            end }}/d/cltrace-fleet?from=now-1h&var-app={{ $labels.app | urlquery }}'
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltraceoutofresourcesspike'

      - alert: CltraceKernelFault
        expr: cltrace:incidents:recent10m{cause=~"kernel_fault|misaligned_access|buffer_overrun"}
        labels: {severity: critical}
        annotations:
          summary: Kernel fault in {{ $labels.app }} on {{ $labels.instance }} {{ $labels.device }}
          description: &answer >-
            Cause {{ $labels.cause }}{{ with printf
            "cltrace:last_incident_info:seen{instance=%q, app=%q, device=%q, cause=%q}"
            $labels.instance $labels.app $labels.device $labels.cause | query }}{{ with (first
            .).Labels }} ({{ .confidence }}){{ with .kernel }}, in kernel {{ . }}{{ end }}{{ with
            .size }}, at {{ . }}{{ end }}{{ with .xid }}; Xid {{ . }}{{ end }}{{ if eq .fatal "true"
            }}. The process must restart{{ end }}{{ end }}{{ end }}.{{ range printf
            "cltrace:app_devices:failed1h{app=%q} > 0" $labels.app | query }} In the last hour the
            app failed on {{ .Value }} of the {{ range printf "cltrace:app_devices:ran1h{app=%q}"
            $labels.app | query }}{{ .Value }}{{ end }} devices that ran it.{{ end }}
          incident_url: *incident
          incidents_url: *incidents
          dashboard_url: *app_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracekernelfault'

      - alert: CltraceMemoryExhausted
        expr: cltrace:incidents:unrecovered10m{cause=~"memory_exhausted|buffer_too_large"}
        labels: {severity: critical}
        annotations:
          summary: >-
            Out of device memory in {{ $labels.app }} on {{ $labels.instance }} {{ $labels.device }}
          description: *answer
          incident_url: *incident
          incidents_url: *incidents
          dashboard_url: &sizes_dashboard '{{ range query "cltrace:grafana:link" }}{{ .Labels.url
            }}{{ end }}/d/cltrace-sizes?from=now-1h&var-app={{ $labels.app | urlquery }}'
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracememoryexhausted'

      # Once it fires, it goes on while the exporter is away, so that a roll-out does not page anew.
      - alert: CltraceStall
        expr: |
          cltrace:stalls_in_progress:seen > 0
            unless cltrace:stalls_in_progress:seen <= cltrace:stalls_within_usual_time:seen
          or on (job, instance, app, device) group without (alertname, alertstate, severity) (
            ALERTS{alertname="CltraceStall", alertstate="firing"}
          ) and on (job, instance) (cltrace:exporter:seen unless on (job, instance) (
            cltrace:stalls_in_progress:seen or cltrace_exporter_info and cltrace_exporter_info offset 1m
          ))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Stalled work in {{ $labels.app }} on {{ $labels.instance }} {{ $labels.device }}
          description: >-
            Work is over a minute past its limit or its usual time, and has given no error.{{ with
            printf "cltrace:last_incident_info:seen{instance=%q, app=%q, device=%q,
            cause='long_running', kernel!=''}" $labels.instance $labels.app $labels.device | query
            }}{{ with (first .).Labels }} It is kernel {{ .kernel }}{{ with .size }}, at {{ . }}{{
            end }}.{{ end }}{{ end }}
          incidents_url: *incidents
          dashboard_url: *sizes_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracestall'

      # No page: a supervisor restarts the process, and one crash harms no device.
      - alert: CltraceProcessDied
        expr: cltrace:incidents:recent10m{cause=~"process_died|host_memory_exhausted|compiler_crash"}
        labels: {severity: warning}
        annotations:
          summary: Death of {{ $labels.app }} on {{ $labels.instance }} {{ $labels.device }}
          description: *answer
          incident_url: *incident
          incidents_url: *incidents
          dashboard_url: *app_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltraceprocessdied'

      - alert: CltraceApplicationFailure
        expr: |
          cltrace:incidents:unrecovered10m{
            cause=~"launch_limits|failed_dependency|build_failure|used_after_fork|no_device"
          }
          or cltrace:incidents:unrecovered10m{
            cause=~"released_buffer|double_release|undetermined|long_build"
          }
        labels: {severity: warning}
        annotations:
          summary: Failure in {{ $labels.app }} on {{ $labels.instance }} {{ $labels.device }}
          description: *answer
          incident_url: *incident
          incidents_url: *incidents
          dashboard_url: *app_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltraceapplicationfailure'

      # Growing memory is left to CltraceMemoryLeak, which knows when the device will be full.
      - alert: CltraceHazard
        expr: sum_over_time(cltrace:hazards:new{cause!="growing_memory"}[1h])
        labels: {severity: warning}
        annotations:
          summary: Hazard in {{ $labels.app }} on {{ $labels.instance }} {{ $labels.device }}
          description: >-
            A mistake that brings no error, with the cause {{ $labels.cause }}. Cases in the last
            hour: {{ $value | humanize }}.
          hazards_url: '{{ with printf "cltrace:exporter:link{instance=%q}" $labels.instance | query
            }}{{ first . | label "url" }}{{ else }}http://{{ $labels.instance }}{{ end
            }}/hazards?app={{ $labels.app | urlquery }}&cause={{ $labels.cause | urlquery }}'
          dashboard_url: *app_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracehazard'

  - name: cltrace-devices
    rules:
      # With a known culprit it has that app and cause, so one release's resets are one page.
      - alert: CltraceDriverReset
        expr: |
          cltrace:device:reset_culprit and on (job, instance, device) cltrace:device:reset
          or on (job, instance, device) cltrace:device:reset
        labels: {severity: critical}
        annotations:
          summary: >-
            Driver reset on {{ $labels.instance }} {{ $labels.device }}{{ with $labels.app }}, brought
            about by {{ . }}{{ end }}
          description: >-
            The device hung or was reset{{ with printf
            "cltrace:last_driver_event_info:seen{instance=%q, device=%q, kind=~'hang|reset'} and on
            (instance, device, kind) cltrace:driver_events:recent15m" $labels.instance $labels.device
            | query }}{{ with (first .).Labels }}{{ with .xid }} (Xid {{ . }}){{ end }}{{ if and
            .process (not .culprit) }}; the driver names the process {{ .process }}{{ end }}{{ end
            }}{{ end }}.{{ with printf
            "cltrace:last_incident_info:seen{instance=%q, app=%q, device=%q, cause=%q}"
            $labels.instance $labels.app $labels.device $labels.cause | query }}{{ with (first
            .).Labels }} The culprit is {{ .app }}: {{ .cause }} ({{ .confidence }}){{ with .kernel
            }}, in kernel {{ . }}{{ end }}{{ with .size }}, at {{ . }}{{ end }}.{{ end }}{{ end }}{{
            with printf "cltrace:incidents:recent10m{instance=%q, device=%q, cause='device_reset'}"
            $labels.instance $labels.device | query }} Bystanders:{{ range $n, $each := sortByLabel
            "app" . }}{{ if $n }},{{ end }} {{ $each.Labels.app }}{{ end }}.{{ end }} Every process
            that uses the device may have lost its work.
          incident_url: *incident
          incidents_url: &device_incidents '{{ with printf "cltrace:exporter:link{instance=%q}"
            $labels.instance | query }}{{ first . | label "url" }}{{ else }}http://{{
            $labels.instance }}{{ end }}/incidents?device={{ $labels.device | urlquery }}'
          dashboard_url: &device_dashboard '{{ range query "cltrace:grafana:link" }}{{ .Labels.url
            }}{{ end }}/d/cltrace-resets?from=now-1h&var-instance={{ $labels.instance | urlquery
            }}&var-device={{ $labels.device | urlquery }}'
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracedriverreset'

      - alert: CltraceDeviceLost
        expr: cltrace:device:lost
        labels: {severity: critical}
        annotations:
          summary: Device lost on {{ $labels.instance }} {{ $labels.device }}
          description: >-
            The driver has given the device up{{ range printf
            "topk(1, cltrace:last_driver_event_info:seen{instance=%q, device=%q, kind='lost', xid!=''})"
            $labels.instance $labels.device | query }} (Xid {{ .Labels.xid }}){{ end }}.
          incidents_url: *device_incidents
          dashboard_url: *device_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracedevicelost'

      - alert: CltraceDeviceUnusable
        expr: group without (state) (cltrace:device_health:seen{state="unusable"} == 1)
        labels: {severity: critical}
        annotations:
          summary: Unusable device on {{ $labels.instance }} {{ $labels.device }}
          description: >-
            Take all work off it.{{ range printf
            "topk(1, cltrace:device_health_info:seen{instance=%q, device=%q})" $labels.instance
            $labels.device | query }} Reason: {{ .Labels.reason }}. Action: {{ .Labels.action }}.{{
            end }}
          incidents_url: *device_incidents
          dashboard_url: *device_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracedeviceunusable'

      # The vendor's action decides: a device that can go on working is a ticket.
      - alert: CltraceHardwareError
        expr: |
          cltrace:device:hardware_error unless on (job, instance, device)
            cltrace:last_driver_event_info:seen{kind="hardware", action=~"none|restart_program"}
        labels: {severity: critical}
        annotations: &hardware_error
          summary: Hardware error on {{ $labels.instance }} {{ $labels.device }}
          description: >-
            The driver reported a memory, bus, thermal or firmware error.{{ range printf
            "topk(1, cltrace:last_driver_event_info:seen{instance=%q, device=%q, kind='hardware'} and
            on (instance, device, kind) cltrace:driver_events:recent15m)" $labels.instance
            $labels.device | query }}{{ with .Labels.xid }} Xid {{ . }}:{{ end }}{{ with
            .Labels.reason }} {{ . }}.{{ end }}{{ with .Labels.action }} Action: {{ . }}.{{ end }}{{
            end }}
          incidents_url: *device_incidents
          dashboard_url: *device_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracehardwareerror'
      - alert: CltraceHardwareError
        expr: |
          cltrace:device:hardware_error and on (job, instance, device)
            cltrace:last_driver_event_info:seen{kind="hardware", action=~"none|restart_program"}
        labels: {severity: warning}
        annotations: *hardware_error

      # Short, so that it ends before the kernel fault's page that inhibits it.
      - alert: CltraceDriverFault
        expr: |
          group without (driver, kind) (
            sum_over_time(cltrace:driver_events:new{kind=~"fault|setup|unknown"}[5m])
          )
        labels: {severity: warning}
        annotations:
          summary: Driver fault on {{ $labels.instance }} {{ $labels.device }}
          description: >-
            The driver logged a fault, a failed set-up or an unknown error, perhaps for a process
            that is not traced.{{ range printf
            "cltrace:last_driver_event_info:seen{instance=%q, device=%q, kind=~'fault|setup|unknown'}
            and on (instance, device, kind) cltrace:driver_events:recent15m" $labels.instance
            $labels.device | query }}{{ with .Labels.xid }} Xid {{ . }}:{{ end }}{{ with
            .Labels.reason }} {{ . }}.{{ end }}{{ with .Labels.process }} Process: {{ . }}.{{ end
            }}{{ end }}
          incidents_url: *device_incidents
          dashboard_url: *device_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracedriverfault'

      - alert: CltraceDeviceUnlikePeers
        expr: cltrace:launch_failures:unlike_peers1h
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Failures unlike other devices' in {{ $labels.app }} on {{ $labels.instance }} {{
            $labels.device }}
          description: >-
            Kernel {{ $labels.kernel }} failed in {{ $value | humanizePercentage }} of its launches
            of one size in the last hour, over 5 times as often as on the other devices.
          incidents_url: *incidents
          dashboard_url: *sizes_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracedeviceunlikepeers'

      - alert: CltraceDeviceFailsEveryApp
        expr: |
          cltrace:device_apps:failed1h >= 2
          unless on (driver_version) cltrace:driver_version_apps:failed1h >= 2
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Nearly every app fails on {{ $labels.instance }} {{ $labels.device }}
          description: >-
            In the last hour, {{ $value }} apps that pass on other devices failed on this one. That
            points to the card or its host, not to their code.
          incidents_url: *device_incidents
          dashboard_url: &fleet_dashboard '{{ range query "cltrace:grafana:link" }}{{ .Labels.url
            }}{{ end }}/d/cltrace-fleet?from=now-1h'
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracedevicefailseveryapp'

      - alert: CltraceDriverVersionFailsEveryApp
        expr: cltrace:driver_version_apps:failed1h >= 2
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Nearly every app fails under driver {{ $labels.driver_version }}
          description: >-
            In the last hour, {{ $value }} apps that pass under another version failed under this
            one, on several hosts. That points to the driver, not to their code.
          dashboard_url: *fleet_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracedriverversionfailseveryapp'

  - name: cltrace-limits
    rules:
      - alert: CltraceMemoryNearLimit
        expr: cltrace:device_memory_used:ratio > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Memory is nearly full on {{ $labels.instance }} {{ $labels.device }}
          description: >-
            {{ $value | humanizePercentage }} of the device's memory is in use.
          dashboard_url: '{{ range query "cltrace:grafana:link" }}{{ .Labels.url }}{{ end
            }}/d/cltrace-sizes?from=now-1h&var-instance={{ $labels.instance | urlquery
            }}&var-device={{ $labels.device | urlquery }}'
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracememorynearlimit'

      # A floor that rises again and again: one large allocation is no leak.
      - alert: CltraceMemoryLeak
        expr: |
          (
            min_over_time(cltrace:memory_live_bytes:seen[10m])
            > min_over_time(cltrace:memory_live_bytes:seen[10m] offset 10m)
          )
          and (
            min_over_time(cltrace:memory_live_bytes:seen[10m] offset 10m)
            > min_over_time(cltrace:memory_live_bytes:seen[10m] offset 20m)
          )
          and ignoring (app) predict_linear(cltrace:device_memory_used:ratio[30m], 4 * 3600) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Memory keeps growing in {{ $labels.app }} on {{ $labels.instance }} {{ $labels.device }}
          description: At this rate the device's memory is full within 4 hours.
          dashboard_url: *sizes_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracememoryleak'

      - alert: CltraceRunTimeNearWatchdog
        expr: cltrace:kernel_watchdog_ratio:seen > 0.75
        labels: {severity: warning}
        annotations:
          summary: >-
            Run time near the watchdog in {{ $labels.app }} on {{ $labels.instance }} {{
            $labels.device }}
          description: >-
            Kernel {{ $labels.kernel }} ran for {{ $value | humanizePercentage }} of the time that
            the driver allows.
          dashboard_url: *sizes_dashboard
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltraceruntimenearwatchdog'

  - name: cltrace-blind-spots
    rules:
      - alert: CltraceExporterDown
        expr: up{job="cltrace"} == 0 or up == 0 and on (job, instance) cltrace:exporter:seen
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: cltrace's exporter is down on {{ $labels.instance }}
          description: Applications go on recording, but no failure on this host raises an alert.
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltraceexporterdown'

      - alert: CltraceExporterStuck
        expr: |
          changes(cltrace_exporter_last_round_timestamp_seconds[3m]) == 0
          and cltrace_exporter_last_round_timestamp_seconds
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: cltrace's exporter is stuck on {{ $labels.instance }}
          description: >-
            It answers scrapes with old values, so no failure on this host raises an alert.
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltraceexporterstuck'

      - alert: CltraceKernelLogUnreadable
        expr: cltrace_source_up{source="kernel_log"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: cltrace cannot read the kernel log on {{ $labels.instance }}
          description: Resets and faults may go unseen, and causes are less certain.
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracekernellogunreadable'

      # The shipped unit hides other users' process names on purpose.
      - alert: CltraceSourceDown
        expr: cltrace_source_up{source!~"kernel_log|nvml_names"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: cltrace cannot use {{ $labels.source }} on {{ $labels.instance }}
          description: The exporter's log gives the reason and the remedy.
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracesourcedown'

      - alert: CltraceRecordsLost
        expr: |
          sum_over_time(cltrace:records_lost:new[10m])
          or sum without (app) (increase(cltrace_kernel_log_lines_lost_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: cltrace lost records on {{ $labels.instance }}
          description: >-
            {{ $value | humanize }} records of {{ or $labels.app "the kernel log" }} were missed in
            the last 10 minutes.
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracerecordslost'

      - alert: CltraceRecordingsUnreadable
        expr: cltrace_unreadable_files > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: cltrace cannot read some recordings on {{ $labels.instance }}
          description: >-
            Unreadable files: {{ $value }}. Failures in those processes raise no alert.
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltracerecordingsunreadable'

      - alert: CltraceSeriesCapped
        expr: group without (metric) (sum_over_time(cltrace:series_overflows:new[1h]))
        labels: {severity: warning}
        annotations:
          summary: cltrace has too many series on {{ $labels.instance }}
          description: >-
            New apps, devices or kernels count under `other`. Raise the exporter's --max-series.
          runbook_url: '{{ range query "cltrace:runbook:link" }}{{ .Labels.url }}{{ end
            }}#cltraceseriescapped'
