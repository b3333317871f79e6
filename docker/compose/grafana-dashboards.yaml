apiVersion: 1
providers:
  - name: binlogd
    type: file
    options:
      path: /etc/grafana/dashboards
