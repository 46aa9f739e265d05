# As JSON Schema, those fields of the Prometheus operator's monitoring.coreos.com/v1 that the chart
# and the rules use. A field that is not here fails the test: look it up in the operator's API first.
PodMonitor:
  additionalProperties: false
  required: [selector, podMetricsEndpoints]
  properties:
    selector:
      additionalProperties: false
      properties:
        matchLabels: &texts {type: object, additionalProperties: {type: string}}
    podMetricsEndpoints:
      type: array
      items:
        additionalProperties: false
        properties:
          port: &text {type: string}
          scheme: {enum: [http, https]}
          interval: &duration {type: string, pattern: "^([0-9]+(ms|s|m|h|d))+$"}
          tlsConfig: {type: object}
          basicAuth: {type: object}
          relabelings: &steps
            type: array
            items:
              additionalProperties: false
              properties:
                action: {enum: [replace, labeldrop, drop]}
                sourceLabels: {type: array, items: *text}
                targetLabel: *text
                replacement: *text
                regex: *text
                separator: *text
          metricRelabelings: *steps
PrometheusRule:
  additionalProperties: false
  required: [groups]
  properties:
    groups:
      type: array
      items:
        additionalProperties: false
        required: [name, rules]
        properties:
          name: *text
          interval: *duration
          limit: {type: integer}
          rules:
            type: array
            items:
              additionalProperties: false
              required: [expr]
              properties:
                alert: *text
                record: *text
                expr: *text
                for: *duration
                keep_firing_for: *duration
                labels: *texts
                annotations: *texts
