apiVersion: 1
providers:
  - name: cltrace
    folder: cltrace
    type: file
    options:
      path: /var/lib/grafana/dashboards/cltrace  # holds the files of dashboards/grafana/json/
