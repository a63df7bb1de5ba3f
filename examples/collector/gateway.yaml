# A team's gateway: TLS and a bearer token in, a queue on disk, one OTLP backend out.
#
# Set TLS_CERT, TLS_KEY, TOKEN_FILE, QUEUE_DIR and BACKEND_URL, and BACKEND_AUTHORIZATION if it needs one.
extensions:
  bearertokenauth:
    filename: ${env:TOKEN_FILE}
  file_storage:
    directory: ${env:QUEUE_DIR}
    create_directory: true
    # The gateway acknowledges once a request is queued, so the queue must survive a power loss.
    fsync: true

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-0.0.0.0}:${env:GRPC_PORT:-4317}
        auth: &auth { authenticator: bearertokenauth }
        tls: &tls
          cert_file: ${env:TLS_CERT}
          key_file: ${env:TLS_KEY}
      http:
        endpoint: ${env:LISTEN_HOST:-0.0.0.0}:${env:HTTP_PORT:-4318}
        auth: *auth
        tls: *tls

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1024

exporters:
  otlp_http:
    endpoint: ${env:BACKEND_URL}
    headers:
      Authorization: ${env:BACKEND_AUTHORIZATION:-none}
    retry_on_failure:
      max_elapsed_time: 0s
    sending_queue:
      storage: file_storage
      queue_size: 20000
      # One at a time: Prometheus refuses a point that is older than its series' last.
      num_consumers: 1

service:
  telemetry:
    metrics: { level: none }
  extensions: [bearertokenauth, file_storage]
  pipelines:
    logs: &pipeline { receivers: [otlp], processors: [memory_limiter], exporters: [otlp_http] }
    metrics: *pipeline
    traces: *pipeline
