# docker build -t kimi-otel .
# docker run --user "$(id -u)" -v ~/.kimi-code:/kimi:ro -v ~/.local/state/kimi-otel:/state \
#     -e OTEL_EXPORTER_OTLP_ENDPOINT -e KIMI_OTEL_TOKEN --hostname "$(hostname)" kimi-otel
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock build.rs ./
COPY src src
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* && install -d -m 1777 /state
COPY --from=build /src/target/release/kimi-otel /usr/local/bin/
ENV KIMI_CODE_HOME=/kimi KIMI_OTEL_STATE_DIR=/state HOME=/tmp
USER 65534
VOLUME /state
ENTRYPOINT ["kimi-otel"]
CMD ["run"]
