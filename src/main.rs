/// With musl's own allocator, an export takes twice as long. This one also serves SQLite.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    kimi_otel::cli::main()
}
