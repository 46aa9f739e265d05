{{- $web := .Values.web }}
{{- $user := int .Values.userId }}
{{- $kmsg := eq .Values.kernelLog.source "kmsg" }}
{{- if and (eq $web.scheme "https") (not $web.configSecret) }}
{{- fail "web.scheme is https, which needs web.configSecret" }}
{{- end }}
{{- $nvml := .Values.nvml }}
{{- $selector := deepCopy (.Values.nodeSelector | default dict) }}
{{- if ne $nvml.access "none" }}
{{- if $nvml.gpuOperator }}
{{- /* Before it unloads the driver, the operator changes this label, and waits for who selects it. */}}
{{- $_ := set $selector "nvidia.com/gpu.deploy.client" "true" }}
{{- else if and (not (kindIs "bool" $nvml.gpuOperator)) (.Capabilities.APIVersions.Has "nvidia.com/v1/ClusterPolicy") }}
{{- fail "NVML would block the GPU Operator's driver upgrades: set nvml.gpuOperator=true, or false if the operator is older than 26.7 or does not manage the driver" }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "cltrace.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cltrace.labels" (list . dict) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "cltrace.selector" . | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    # Never two on a node: they would share one store.
    rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}
  template:
    metadata:
      labels: {{- include "cltrace.labels" (list . .Values.podLabels) | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      # The kernel log and NVML name a process by its pid on the node.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: {{ toJson $selector }}
      {{- range $key := list "imagePullSecrets" "runtimeClassName" "priorityClassName" "affinity" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: {{ $user }}
        runAsGroup: {{ $user }}
        fsGroup: {{ $user }}
        {{- if not $kmsg }}
        supplementalGroups: {{ toJson .Values.kernelLog.journalGroups }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The kubelet makes both folders for root. This does what tmpfiles.d does on a host.
        - name: folders
          {{- include "cltrace.image" . | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              chown {{ $user }}:{{ $user }} /run/cltrace /var/lib/cltrace
              chmod 3777 /run/cltrace
              chmod 0750 /var/lib/cltrace
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN, FOWNER]}
          volumeMounts:
            - {name: recordings, mountPath: /run/cltrace}
            - {name: state, mountPath: /var/lib/cltrace}
      containers:
        - name: exporter
          {{- include "cltrace.image" . | nindent 10 }}
          command:
            {{- if $kmsg }}
            # Only a privileged container may open a device of the node. The exporter itself then
            # runs as under systemd: as its own user, with one capability.
            - setpriv
            - --reuid={{ $user }}
            - --regid={{ $user }}
            - --clear-groups
            - --bounding-set=-all,+syslog
            - --inh-caps=-all,+syslog
            - --ambient-caps=+syslog
            - --no-new-privs
            {{- end }}
            - cltrace-exporter
          args:
            - --listen=0.0.0.0:{{ $web.port }}
            - {{ printf "--web.external-url=%s" ($web.externalUrl | default (printf "%s://$(NODE_NAME):%v" $web.scheme $web.port)) | quote }}
            {{- if eq $nvml.access "none" }}
            - --no-nvml
            {{- end }}
            {{- if $web.serveIncidents }}
            - --serve-incidents
            {{- end }}
            {{- if $web.configSecret }}
            - --web.config.file=/etc/cltrace/web/web.yml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            - {name: NVIDIA_VISIBLE_DEVICES, value: {{ eq $nvml.access "env" | ternary "all" "void" }} }
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ $web.port }}
              {{- if $web.hostPort }}
              hostPort: {{ $web.port }}
              {{- end }}
          {{- range $probe, $failures := dict "startupProbe" 30 "livenessProbe" 6 }}
          {{ $probe }}:
            {{- if $web.configSecret }}
            # The kubelet has no password or certificate to give.
            tcpSocket: {port: metrics}
            {{- else }}
            httpGet: {path: /healthz, port: metrics}
            {{- end }}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: {{ $failures }}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            {{- if $kmsg }}
            privileged: true
            runAsNonRoot: false
            runAsUser: 0
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            {{- end }}
          volumeMounts:
            - {name: recordings, mountPath: /run/cltrace}
            - {name: state, mountPath: /var/lib/cltrace}
            - {name: tmp, mountPath: /tmp}
            {{- if $kmsg }}
            - {name: kmsg, mountPath: /dev/kmsg, readOnly: true}
            {{- else }}
            - {name: journal, mountPath: /var/log/journal, readOnly: true}
            - {name: machine-id, mountPath: /etc/machine-id, readOnly: true}
            {{- end }}
            {{- if $web.configSecret }}
            - {name: web, mountPath: /etc/cltrace/web, readOnly: true}
            {{- end }}
            {{- if eq $nvml.access "mounts" }}
            - {name: nvidia-devices, mountPath: /var/run/nvidia-container-devices/all, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
        {{- range .Values.extraContainers }}
        - {{ toJson . }}
        {{- end }}
      volumes:
        - name: recordings
          hostPath: {path: {{ quote .Values.hostPaths.recordings }}, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: {{ quote .Values.hostPaths.state }}, type: DirectoryOrCreate}
        - name: tmp
          emptyDir: {medium: Memory}
        {{- if $kmsg }}
        - name: kmsg
          hostPath: {path: /dev/kmsg, type: CharDevice}
        {{- else }}
        # Never created: journald would take a new /var/log/journal as an order to fill it.
        - name: journal
          hostPath: {path: {{ quote .Values.kernelLog.journalPath }}, type: Directory}
        - name: machine-id
          hostPath: {path: /etc/machine-id, type: File}
        {{- end }}
        {{- if eq $nvml.access "mounts" }}
        - name: nvidia-devices
          hostPath: {path: /dev/null}
        {{- end }}
        {{- with $web.configSecret }}
        - name: web
          secret: {secretName: {{ quote . }}, defaultMode: 288}  # 0440
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
