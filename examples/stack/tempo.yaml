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
compactor:
  compaction:
    # Or those blocks would be deleted at once, as older than 14 days.
    block_retention: 9600h
overrides:
  defaults:
    ingestion:
      # Beyond 10,000 at once, traces would be dropped after a 200.
      max_traces_per_user: 0
      rate_limit_bytes: 64000000
      burst_size_bytes: 128000000
storage:
  trace:
    backend: local
    wal:
      path: /var/tempo/wal
      # Old spans are filed under their own time, and not under their arrival.
      ingestion_time_range_slack: 9600h
    local: { path: /var/tempo/blocks }
