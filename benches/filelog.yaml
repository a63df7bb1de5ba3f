# The Collector as the peer for exporting. It finds and parses each usage.record; it does not resolve
# models, drop a fork's copies, price calls or keep a journal.
receivers:
  file_log:
    include: ["${env:STORE}/sessions/*/*/agents/*/wire.jsonl"]
    start_at: beginning
    include_file_path: true
    poll_interval: 10ms
    # Spares decoding each line as UTF-8.
    encoding: utf-8-raw
    max_log_size: 16MiB
    operators:
      - type: filter
        expr: 'not (body startsWith "{\"type\":\"usage.record\"")'
      - type: json_parser
        parse_to: body
processors:
  batch:
    send_batch_size: 2000
    timeout: 20ms
exporters:
  otlp_http:
    endpoint: ${env:ENDPOINT}
    compression: none
service:
  telemetry:
    logs: { level: error }
    metrics: { level: none }
  pipelines:
    logs: { receivers: [file_log], processors: [batch], exporters: [otlp_http] }
