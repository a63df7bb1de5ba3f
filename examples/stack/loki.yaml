auth_enabled: false
analytics:
  reporting_enabled: false
server:
  http_listen_port: 3100
common:
  path_prefix: /loki
  replication_factor: 1
  instance_addr: 127.0.0.1
  ring:
    kvstore: { store: inmemory }
  storage:
    filesystem:
      chunks_directory: /loki/chunks
      rules_directory: /loki/rules
schema_config:
  configs:
    - from: 2024-01-01
      store: tsdb
      object_store: filesystem
      schema: v13
      index: { prefix: index_, period: 24h }
ingester:
  # History shows at once, and not only after it has been flushed. A single binary ignores `query_ingesters_within`.
  query_store_max_look_back_period: -1ns
limits_config:
  allow_structured_metadata: true
  # These two let in history of any age, also behind newer entries.
  reject_old_samples: false
  shard_streams:
    time_sharding_enabled: true
    # Repeats are dropped only within a stream, so an entry's stream must depend on neither its age nor the load.
    time_sharding_ignore_recent: -1h
    enabled: false
  # Each hour of each machine's history is a stream.
  max_global_streams_per_user: 0
  # Or a total over 90 days is thousands of queries.
  split_instant_metric_queries_by_interval: 0s
  ingestion_rate_mb: 64
  ingestion_burst_size_mb: 128
  per_stream_rate_limit: 64MB
  per_stream_rate_limit_burst: 128MB
  max_query_length: 0s
  max_query_series: 10000
