# The chart's values, each away from its default.
image: {repository: localhost/other, tag: 7, pullPolicy: Always}
imagePullSecrets: [{name: pull}]
kernelLog: {source: kmsg}
nvml: {access: mounts, gpuOperator: true}
runtimeClassName: nvidia
userId: 2000000
hostPaths: {recordings: /run/other, state: /var/lib/other}
web:
  port: 9400
  hostPort: true
  serveIncidents: true
  externalUrl: https://$(HOST_IP):9400
  configSecret: cltrace-web
  scheme: https
extraArgs: [--stall-seconds=60]
extraEnv: [{name: OTEL_RESOURCE_ATTRIBUTES, value: "a=b: c"}]
extraVolumes: [{name: more, configMap: {name: more}}]
extraVolumeMounts: [{name: more, mountPath: /more}]
extraContainers:
  - {name: upload, image: localhost/upload, volumeMounts: [{name: state, mountPath: /state}]}
resources: {limits: {memory: 2Gi}}
nodeSelector: {nvidia.com/gpu.present: "true"}
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}
tolerations: []
priorityClassName: system-node-critical
podAnnotations: {a: "1"}
podLabels: {b: "true"}
podMonitor:
  labels: {release: monitoring}
  interval: 30s
  tlsConfig: {serverName: cltrace, ca: {secret: {name: cltrace-scrape, key: ca.crt}}}
  basicAuth:
    username: {name: cltrace-scrape, key: username}
    password: {name: cltrace-scrape, key: password}
  relabelings: [{action: replace, targetLabel: cluster, replacement: west}]
  metricRelabelings: [{action: drop, sourceLabels: [__name__], regex: cltrace_calls_total}]
prometheusRule:
  labels: {release: monitoring}
  links:
    grafana: https://grafana.test/
    runbook: https://wiki.test/runbook
    incident: "https://bucket.test/{incident}.zip"
dashboards: {namespace: grafana, labels: {c: d}, annotations: {grafana_folder: cltrace}}
