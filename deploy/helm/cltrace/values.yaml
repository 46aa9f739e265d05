image:
  # No image is published. Build deploy/Containerfile, push it, and name it here.
  repository: localhost/cltrace
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

kernelLog:
  # journal: needs no privilege, but the exporter could read the journal's other entries too.
  # kmsg:    for nodes without a journal. It takes a privileged container, since Kubernetes has no
  #          other way to open a node's device. The exporter keeps only CAP_SYSLOG, but
  #          `kubectl exec` is root.
  source: journal
  # /run/log/journal on nodes that keep their journal only in memory.
  journalPath: /var/log/journal
  # Groups that may read it: adm, and systemd-journal as Fedora and its kin number it.
  journalGroups: [4, 190]

# NVML adds each card's UUID, sensors and memory by process. Xids come from the kernel log anyway.
nvml:
  # How to ask NVIDIA's container runtime for it, which takes no GPU from the scheduler.
  #   none:   not at all. Only so does the exporter start on a node whose GPU is dead.
  #   env:    by NVIDIA_VISIBLE_DEVICES.
  #   mounts: by a volume mount, where the runtime ignores that variable in unprivileged containers.
  access: none
  # true with NVIDIA's GPU Operator 26.7 or newer, which then stops the exporter for a driver's
  # upgrade. Otherwise NVML's open handle blocks it.
  gpuOperator: null
# Name that runtime's class, such as nvidia, where it is not the nodes' default.
runtimeClassName: ""

# The exporter's user and group. It owns both folders.
userId: 10473
hostPaths:
  recordings: /run/cltrace
  state: /var/lib/cltrace

web:
  port: 10473
  # These two make the links in alerts work. The pages show every tenant's paths and stacks, so
  # give a configSecret with them.
  hostPort: false
  serveIncidents: false
  # May hold $(NODE_NAME) and $(HOST_IP). Default: the node's name, with the port.
  externalUrl: ""
  # A Secret with web.yml, for --web.config.file, and the files that it names. With one, the
  # kubelet probes only the port, so a stuck exporter raises its alert but is not restarted.
  configSecret: ""
  # https if that file has a tls_server_config.
  scheme: http

# More flags and variables, such as [--stall-seconds=60] or OTEL_EXPORTER_OTLP_ENDPOINT.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# Such as an uploader for --spool=/var/lib/cltrace/spool, which is in the volume `state`.
extraContainers: []

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# GPU nodes are often tainted, and one with a failed card must stay watched.
tolerations:
  - operator: Exists
# Such as system-node-critical, so that a full node makes room for the exporter.
priorityClassName: ""
podAnnotations: {}
podLabels: {}

# These two need the Prometheus operator. Their labels must match your Prometheus's selectors, such
# as {release: kube-prometheus-stack}.
podMonitor:
  enabled: true
  labels: {}
  interval: 15s
  # As the operator takes them.
  tlsConfig: {}
  basicAuth: {}
  relabelings: []  # after the chart's own
  metricRelabelings: []
prometheusRule:
  enabled: true
  labels: {}
  # The names of groups in rules/ to leave out.
  disabledGroups: []
  # Where an alert's links lead. By default, to localhost:3000 and to an exporter's /runbook.
  links:
    grafana: ""
    runbook: ""
    # Such as https://bucket.example.org/cltrace/{incident}.zip, for an uploaded spool.
    incident: ""

# One ConfigMap for each, which Grafana's sidecar finds by these labels.
dashboards:
  enabled: true
  namespace: ""  # the release's
  labels:
    grafana_dashboard: "1"
  annotations: {}
