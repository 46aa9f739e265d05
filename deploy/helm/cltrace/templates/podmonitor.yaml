{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "cltrace.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cltrace.labels" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "cltrace.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      scheme: {{ .Values.web.scheme }}
      interval: {{ .Values.podMonitor.interval }}
      {{- with .Values.podMonitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
      {{- with .Values.podMonitor.basicAuth }}
      basicAuth: {{ toJson . }}
      {{- end }}
      # A series belongs to the node. It outlasts the exporter's pod, and does not speak of it.
      relabelings:
        - {action: replace, targetLabel: job, replacement: cltrace}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        - {action: labeldrop, regex: pod|container|namespace|endpoint}
        {{- range .Values.podMonitor.relabelings }}
        - {{ toJson . }}
        {{- end }}
      {{- with .Values.podMonitor.metricRelabelings }}
      metricRelabelings: {{ toJson . }}
      {{- end }}
{{- end }}
