//! A place that only this user's processes can send bytes to: a Unix socket, or a named pipe.

use std::io::{self, ErrorKind};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use self::system::{Listener, Stream};

const READ_BYTES: usize = 64 << 10;
/// Then reading stops, and senders find the socket full.
const MOST_WAITING_EVENTS: usize = 1024;

/// The number is random, and the same for all events of one connection.
pub enum Event {
    Opened(u32),
    Bytes(u32, Vec<u8>),
    Closed(u32),
}

pub struct Inbox {
    pub address: String,
    pub events: Receiver<Event>,
}

impl Inbox {
    pub fn open() -> io::Result<Self> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_io().build()?;
        let (mut listener, address) = runtime.block_on(async { Listener::bind() })?;
        let (sender, events) = sync_channel(MOST_WAITING_EVENTS);
        let accept = async move {
            while let Ok(stream) = listener.accept().await {
                let number = fastrand::u32(..);
                let _ = sender.send(Event::Opened(number));
                tokio::spawn(read(stream, number, sender.clone()));
            }
            // Those that are connected can go on.
            drop(listener);
            std::future::pending::<()>().await;
        };
        thread::Builder::new().spawn(move || runtime.block_on(accept))?;
        Ok(Self { address, events })
    }

    /// Hands over events until each process that has connected by now has had its `Opened`.
    pub fn await_connections(&self, mut take: impl FnMut(Event)) {
        let address = self.address.clone();
        let round_trip = thread::spawn(move || system::round_trip(&address));
        while !round_trip.is_finished() {
            self.events.try_iter().for_each(&mut take);
            thread::yield_now();
        }
        self.events.try_iter().for_each(take);
    }

    /// For an inbox whose process was killed.
    pub fn remove(address: &str) {
        system::remove(address);
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        Self::remove(&self.address);
    }
}

async fn read(stream: Stream, number: u32, sender: SyncSender<Event>) {
    let mut buffer = vec![0; READ_BYTES];
    while stream.readable().await.is_ok() {
        match stream.try_read(&mut buffer) {
            Ok(length @ 1..) => drop(sender.send(Event::Bytes(number, buffer[..length].into()))),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => break,
        }
        tokio::task::yield_now().await;
    }
    let _ = sender.send(Event::Closed(number));
}

#[cfg(unix)]
mod system {
    use std::io::{self, Read};
    use std::net::Shutdown;
    use std::os::unix::fs::PermissionsExt;
    use std::path::{self, Path};
    use std::{env, fs};

    use tokio::net::UnixListener;
    pub use tokio::net::UnixStream as Stream;

    pub struct Listener(UnixListener);

    impl Listener {
        /// A socket's path can have only about 100 bytes.
        pub fn bind() -> io::Result<(Self, String)> {
            Self::bind_in(&env::temp_dir()).or_else(|_| Self::bind_in(Path::new("/tmp")))
        }

        fn bind_in(parent: &Path) -> io::Result<(Self, String)> {
            let dir = tempfile::Builder::new()
                .prefix("kimi-otel-")
                .permissions(fs::Permissions::from_mode(0o700))
                .tempdir_in(path::absolute(parent)?)?;
            let path = dir.path().join("tap").into_os_string().into_string();
            let address = path.map_err(|_| io::ErrorKind::InvalidFilename)?;
            let listener = UnixListener::bind(&address)?;
            let _ = dir.keep();
            Ok((Self(listener), address))
        }

        pub async fn accept(&mut self) -> io::Result<Stream> {
            Ok(self.0.accept().await?.0)
        }
    }

    /// Connections are accepted in order, so all earlier ones have been when this one is closed.
    pub fn round_trip(address: &str) -> io::Result<()> {
        let mut stream = std::os::unix::net::UnixStream::connect(address)?;
        stream.shutdown(Shutdown::Write)?;
        stream.read(&mut [0]).map(drop)
    }

    pub fn remove(address: &str) {
        let _ = fs::remove_file(address);
        let _ = Path::new(address).parent().map(fs::remove_dir);
    }
}

#[cfg(windows)]
mod system {
    use std::{io, mem};

    pub use tokio::net::windows::named_pipe::NamedPipeServer as Stream;
    use tokio::net::windows::named_pipe::ServerOptions;

    /// By default only a pipe's owner and administrators can write to it.
    pub struct Listener {
        address: String,
        next: Stream,
    }

    impl Listener {
        pub fn bind() -> io::Result<(Self, String)> {
            let random = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
            let address = format!(r"\\.\pipe\kimi-otel-{random:016x}");
            let mut options = ServerOptions::new();
            let next = options.first_pipe_instance(true).create(&address)?;
            let listener = Self {
                address: address.clone(),
                next,
            };
            Ok((listener, address))
        }

        pub async fn accept(&mut self) -> io::Result<Stream> {
            self.next.connect().await?;
            let next = ServerOptions::new().create(&self.address)?;
            Ok(mem::replace(&mut self.next, next))
        }
    }

    /// A pipe has no queue of connections.
    pub fn round_trip(_: &str) -> io::Result<()> {
        Ok(())
    }

    /// A pipe goes with its process.
    pub fn remove(_: &str) {}
}
