# docker compose up -d, then `kimi-otel init --endpoint http://localhost:4318`. Grafana is at http://localhost:3000.
name: kimi-otel

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config=/etc/collector.yaml]
    environment:
      LISTEN_HOST: 0.0.0.0
      LOKI_URL: http://loki:3100/otlp
      PROMETHEUS_URL: http://prometheus:9090/api/v1/otlp
      TEMPO_URL: http://tempo:4318
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes: ["../collector/laptop.yaml:/etc/collector.yaml:ro"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.16.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=400d
      - --web.enable-otlp-receiver
      # Claude Code sends deltas by default.
      - --enable-feature=otlp-deltatocumulative
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  loki:
    image: grafana/loki:3.5.8
    command: [-config.file=/etc/loki.yaml]
    volumes: ["./loki.yaml:/etc/loki.yaml:ro", "loki:/loki"]
    restart: unless-stopped

  tempo:
    image: grafana/tempo:2.8.2
    command: [-config.file=/etc/tempo.yaml]
    volumes: ["./tempo.yaml:/etc/tempo.yaml:ro", "tempo:/var/tempo"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.2.3
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      # A trace opens in Explore, which is closed to viewers.
      GF_AUTH_ANONYMOUS_ORG_ROLE: Editor
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/kimi-and-claude.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasources.yaml:/etc/grafana/provisioning/datasources/kimi-otel.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/kimi-otel.yaml:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes: { grafana: {}, loki: {}, prometheus: {}, tempo: {} }
