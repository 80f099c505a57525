apiVersion: 1
providers:
  - name: Mayfly
    type: file
    options:
      path: /etc/grafana/dashboards
