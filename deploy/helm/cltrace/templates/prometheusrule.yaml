{{- if .Values.prometheusRule.enabled }}
{{- /* rules/ links to the repository's own files. `helm package` copies them in. */}}
{{- $groups := list }}
{{- range $path, $_ := .Files.Glob "rules/*.yml" }}
{{- $groups = concat $groups ($.Files.Get $path | fromYaml).groups }}
{{- end }}
{{- if not $groups }}
{{- fail "the chart's rules/ is a broken link: use the chart within a checkout, or `helm package` it" }}
{{- end }}
{{- $names := list }}
{{- $kept := list }}
{{- range $groups }}
{{- $names = append $names .name }}
{{- if not (has .name $.Values.prometheusRule.disabledGroups) }}
{{- $kept = append $kept . }}
{{- end }}
{{- end }}
{{- range .Values.prometheusRule.disabledGroups }}
{{- if not (has . $names) }}
{{- fail (printf "prometheusRule.disabledGroups: there is no group %q, only %s" . (join ", " $names)) }}
{{- end }}
{{- end }}
{{- $groups = $kept }}
{{- $links := list }}
{{- range $to, $url := .Values.prometheusRule.links }}
{{- if $url }}
{{- $labels := dict "to" $to "url" (trimSuffix "/" $url) }}
{{- $links = append $links (dict "record" "cltrace:own:link" "expr" "vector(1)" "labels" $labels) }}
{{- end }}
{{- end }}
{{- if $links }}
{{- $groups = append $groups (dict "name" "cltrace-own-links" "rules" $links) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "cltrace.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cltrace.labels" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
