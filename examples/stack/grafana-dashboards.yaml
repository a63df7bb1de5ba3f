apiVersion: 1
providers:
  - name: kimi-otel
    type: file
    options: { path: /etc/grafana/dashboards }
