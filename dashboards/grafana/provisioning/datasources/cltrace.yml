# Leave this file out if Grafana already has your Prometheus.
apiVersion: 1
datasources:
  - name: Prometheus (cltrace)
    uid: cltrace-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      timeInterval: 15s  # as scrape_interval in prometheus.yml
