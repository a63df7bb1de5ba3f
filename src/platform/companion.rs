//! Becoming another program, with a companion process that outlasts it by a moment.
//!
//! On Unix this process is replaced, so the terminal, signals, job control and the exit status are
//! the program's own. Windows cannot do that, so there it waits and passes on the exit code.

use std::io;
use std::process::{Child, Command, Stdio};

#[cfg(unix)]
pub fn spawn(companion: &mut Command) -> io::Result<Child> {
    companion.stdin(Stdio::null()).spawn()
}

/// Returns only if `program` cannot be started.
#[cfg(unix)]
pub fn become_program(mut program: Command, _companion: Option<&mut Child>) -> io::Error {
    std::os::unix::process::CommandExt::exec(&mut program)
}

/// For the companion: gets out of reach of the terminal's signals, and returns what tells whether
/// the program has ended.
#[cfg(unix)]
pub fn watch_program() -> impl Fn() -> bool {
    super::process::leave_session();
    let parent = rustix::process::getppid();
    move || rustix::process::getppid() != parent
}

#[cfg(windows)]
pub fn spawn(companion: &mut Command) -> io::Result<Child> {
    use std::os::windows::process::CommandExt;
    /// It gets no Ctrl-C.
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
    companion.creation_flags(CREATE_NEW_PROCESS_GROUP);
    companion.stdin(Stdio::piped()).spawn()
}

/// Returns only if `program` cannot be started.
#[cfg(windows)]
pub fn become_program(mut program: Command, companion: Option<&mut Child>) -> io::Error {
    let mut run = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().build()?;
        let _context = runtime.enter();
        // While this listens, Ctrl-C is the program's alone.
        let _interrupts = tokio::signal::windows::ctrl_c()?;
        match program.status() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => as_batch(&program).status(),
            status => status,
        }
    };
    match run() {
        Err(error) => error,
        Ok(status) => {
            // Waiting closes its input.
            let _ = companion.map(Child::wait);
            std::process::exit(status.code().unwrap_or(1))
        }
    }
}

/// npm installs a command as a batch file, which is found only under its whole name.
#[cfg(windows)]
fn as_batch(program: &Command) -> Command {
    let mut batch = Command::new(std::path::Path::new(program.get_program()).with_extension("cmd"));
    let variables = program.get_envs();
    batch.envs(variables.filter_map(|(name, value)| Some((name, value?))));
    batch.args(program.get_args());
    batch
}

/// For the companion: returns what tells whether the program has ended.
#[cfg(windows)]
pub fn watch_program() -> impl Fn() -> bool {
    let input = std::thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    move || input.is_finished()
}
