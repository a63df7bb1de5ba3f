fn main() -> std::process::ExitCode {
    kimi_otel::cli::main()
}
