//! The bridge's parts, driven one step at a time, with a restart possible at each.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use kimi_otel::export::{
    Exporter, Machine, Observer, Purpose, Reader, Route, Scope, Status, Step, open_exporters,
    requeue,
};
use kimi_otel::kimi::layout::WirePath;
use kimi_otel::model::{Millis, Signal};
use kimi_otel::store::{SharedStore, Store};

use super::endpoint::{Backend, Crash, Endpoint};
use super::user::User;
use crate::support::Received;

struct Parts {
    store: SharedStore,
    reader: Reader,
    exporters: Vec<Exporter>,
    has_caught_up: bool,
}

pub struct Process {
    dir: PathBuf,
    pub user: User,
    /// One for each destination.
    backends: [Arc<Mutex<Backend>>; 2],
    parts: Option<Parts>,
    random: Rng,
}

/// Commits often, and may crash after some chunks.
struct Fragile {
    chunks_left: usize,
    events_per_commit: usize,
}

impl Observer for Fragile {
    fn read(&mut self, _: u64, _: u64) -> ControlFlow<()> {
        self.chunks_left = self
            .chunks_left
            .checked_sub(1)
            .unwrap_or_else(|| resume_unwind(Box::new(Crash)));
        ControlFlow::Continue(())
    }

    fn events_per_commit(&self) -> usize {
        self.events_per_commit
    }
}

impl Process {
    pub fn new(dir: &Path, now: Millis, mut random: Rng) -> Self {
        let mut process = Self {
            dir: dir.to_owned(),
            user: User::new(dir.join("home"), now, random.fork()),
            backends: [(); 2].map(|()| Arc::new(Mutex::new(Backend::new(random.fork())))),
            parts: None,
            random,
        };
        process.restart(now);
        // The home is first seen now, so nothing after this is history.
        process.catch_up(now);
        process
    }

    fn parts(&mut self) -> &mut Parts {
        self.parts.as_mut().unwrap()
    }

    fn routes(&self) -> Vec<Route> {
        let mut routes = Vec::new();
        for (destination, backend) in self.user.settings.destinations.iter().zip(&self.backends) {
            for &signal in &destination.signals {
                let endpoint = Endpoint {
                    name: destination.name.clone(),
                    signal,
                    backend: backend.clone(),
                };
                routes.push(Route {
                    destination: destination.clone(),
                    signal,
                    transport: Box::new(endpoint),
                });
            }
        }
        routes
    }

    /// With the user's settings as they are now.
    pub fn restart(&mut self, now: Millis) {
        // Opening the file is most of a restart's time, and a change of settings does without it too.
        let open = self.parts.take().map(|parts| parts.store);
        let open = open.filter(|_| self.random.u8(..5) > 0);
        for backend in &self.backends {
            backend.lock().unwrap().secrets = self.user.secrets();
        }
        let reading = &self.user.settings.reading;
        let store =
            open.unwrap_or_else(|| SharedStore::new(Store::own(&self.dir.join("state")).unwrap()));
        let reader = Reader::new(store.clone(), reading.clone(), reading.project_labels).unwrap();
        let machine = Machine {
            cache_dir: Some(self.dir.join("cache")),
            ..Machine::default()
        };
        let exporters = open_exporters(
            &store,
            self.routes(),
            reader.exclusions(),
            &reading.prices,
            &machine,
            Purpose::Usual,
            now,
        )
        .unwrap();
        self.parts = Some(Parts {
            store,
            reader,
            exporters,
            has_caught_up: false,
        });
    }

    fn survive(&mut self, now: Millis, step: impl FnOnce(&mut Parts)) {
        match catch_unwind(AssertUnwindSafe(|| step(self.parts()))) {
            Err(crash) if crash.is::<Crash>() => {
                self.user.change_labels();
                self.restart(now);
            }
            outcome => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
        }
    }

    pub fn catch_up(&mut self, now: Millis) {
        self.pass(now, Scope::Everything, usize::MAX);
    }

    /// Also reads the sessions that were excluded.
    pub fn read_everything(&mut self, now: Millis) {
        if self.user.lift_exclusions() {
            self.restart(now);
        }
        self.catch_up(now);
    }

    /// As after hints for some of the wires.
    pub fn read(&mut self, now: Millis, hinted: &[WirePath]) {
        let is_narrow = self.parts().has_caught_up && self.random.u8(..4) > 0;
        let chunks = self.random.usize(..8);
        self.pass(
            now,
            if is_narrow {
                Scope::Only(hinted)
            } else {
                Scope::Everything
            },
            chunks,
        );
    }

    fn pass(&mut self, now: Millis, scope: Scope<'_>, chunks_left: usize) {
        let mut observer = Fragile {
            chunks_left,
            events_per_commit: self.random.usize(1..30),
        };
        self.survive(now, |parts| {
            parts.has_caught_up = parts
                .reader
                .pass(scope, now, &mut observer)
                .unwrap()
                .is_continue();
        });
    }

    pub fn sleep(&mut self, time: Duration) {
        self.parts().reader.slept(time).unwrap();
    }

    pub fn deliver(&mut self, now: Millis) {
        let exporters = self.parts().exporters.len();
        let mut which = self.random.usize(..exporters);
        for _ in 0..self.random.u8(1..12) {
            if self.random.u8(..3) == 0 {
                which = self.random.usize(..exporters);
            }
            let is_permitted = self.random.u8(..20) > 0;
            self.survive(now, |parts| {
                _ = parts.exporters[which].step(now, &|| is_permitted).unwrap()
            });
        }
    }

    pub fn offered_to_second(&self) -> Received {
        self.backends[1].lock().unwrap().offered.clone()
    }

    pub fn resend(&mut self, everything: bool) {
        let mut routes = self.routes();
        routes.retain(|route| route.signal != Signal::Metrics);
        requeue(&self.parts().store.lock(), &routes, everything)
            .unwrap()
            .unwrap();
    }

    /// `resend`, then `export --final` of everything, to endpoints with passing faults only.
    pub fn finish(&mut self, now: Millis) -> [Received; 2] {
        self.backends
            .iter()
            .for_each(|backend| backend.lock().unwrap().is_recovering = true);
        self.user.select_everything();
        self.restart(now);
        self.resend(false);
        self.catch_up(now);
        self.parts().reader.release_all(now).unwrap();
        for exporter in &mut self.parts().exporters {
            exporter.hurry();
            while !matches!(exporter.step(now, &|| true).unwrap(), Step::Idle(_)) {}
        }
        let contents = self.parts().store.lock().read(|tx| tx.contents()).unwrap();
        let status = Status::new(contents, &self.user.settings.reading.prices);
        let mut queues = status.queues();
        assert!(
            queues.all(|(.., queue)| queue.held + queue.queued + queue.refused == 0)
                && status.set_aside == 0,
            "{status:?}"
        );
        self.backends
            .each_ref()
            .map(|backend| std::mem::take(&mut backend.lock().unwrap().received))
    }
}
