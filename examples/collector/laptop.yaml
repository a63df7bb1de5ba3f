# A Collector on your own machine: takes OTLP on loopback and passes each signal to its store.
#
# It has no queue, so it acknowledges only what the store has taken. kimi-otel keeps the rest.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-127.0.0.1}:${env:GRPC_PORT:-4317}
      http:
        endpoint: ${env:LISTEN_HOST:-127.0.0.1}:${env:HTTP_PORT:-4318}

exporters:
  otlp_http/loki:
    endpoint: ${env:LOKI_URL:-http://127.0.0.1:3100/otlp}
    sending_queue: &off { enabled: false }
    retry_on_failure: *off
  otlp_http/prometheus:
    endpoint: ${env:PROMETHEUS_URL:-http://127.0.0.1:9090/api/v1/otlp}
    sending_queue: *off
    retry_on_failure: *off
  otlp_http/tempo:
    endpoint: ${env:TEMPO_URL:-http://127.0.0.1:14318}
    sending_queue: *off
    retry_on_failure: *off

service:
  telemetry:
    metrics: { level: none }
  pipelines:
    logs: { receivers: [otlp], exporters: [otlp_http/loki] }
    metrics: { receivers: [otlp], exporters: [otlp_http/prometheus] }
    traces: { receivers: [otlp], exporters: [otlp_http/tempo] }
