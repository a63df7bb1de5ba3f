usage_report:
  reporting_enabled: false
server:
  http_listen_port: 3200
distributor:
  receivers:
    otlp:
      protocols:
        http:
          endpoint: 0.0.0.0:4318
query_frontend:
  search:
    # The default of a week would fail on a dashboard's longer ranges.
    max_duration: 9600h
storage:
  trace:
    backend: local
    wal: { path: /var/tempo/wal }
    local: { path: /var/tempo/blocks }
