//! The bridge's parts, driven one step at a time, with a restart possible at each.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use kimi_otel::bridge::{Courier, Ingest, Observer, Scope, Settings, Step};
use kimi_otel::counters::Temporality;
use kimi_otel::journal::{Installation, Journal, SharedJournal};
use kimi_otel::otlp::Envelope;
use kimi_otel::price::{Prices, Rates};
use kimi_otel::signal::Signal;
use kimi_otel::time::Millis;
use kimi_otel::wire::layout::WirePath;

use super::endpoint::{Backend, Crash, Endpoint};
use crate::support::Received;

struct Parts {
    journal: SharedJournal,
    ingest: Ingest,
    couriers: Vec<Courier>,
    has_caught_up: bool,
}

pub struct Process {
    state: PathBuf,
    settings: Settings,
    backend: Arc<Mutex<Backend>>,
    parts: Option<Parts>,
    random: Rng,
}

/// Commits often, and may crash after some chunks.
struct Reader {
    chunks_left: usize,
    events_per_commit: usize,
}

impl Observer for Reader {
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
        let mut settings = Settings::default();
        settings.reading.homes = vec![dir.join("home")];
        settings.selection.signals.insert(Signal::Traces);
        settings.metric_interval = std::time::Duration::from_secs(3);
        settings.temporality = if random.u8(..4) == 0 {
            Temporality::Delta
        } else {
            Temporality::Cumulative
        };
        let backend = Arc::new(Mutex::new(Backend {
            received: Received::default(),
            is_recovering: false,
            random: random.fork(),
        }));
        let mut process = Self {
            state: dir.join("state"),
            settings,
            backend,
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

    /// With other prices and labels, which must not show in a repeat.
    pub fn restart(&mut self, now: Millis) {
        self.parts = None;
        let rates = Rates {
            input: 0.0,
            output: self.random.f64(),
            cache_read: 0.0,
            cache_write: None,
        };
        self.settings.reading.prices = Prices::new([("k3".to_owned(), rates)].into());
        self.settings.labels.user_email = Some(format!("{}@example.com", self.random.u8(..3)));
        let journal = SharedJournal::new(Journal::own(&self.state).unwrap());
        let envelope = Envelope::new(&self.settings.labels, false, &Installation::default());
        let courier = |&signal: &Signal| {
            Courier::new(
                signal,
                &journal,
                &self.settings,
                &envelope,
                Box::new(Endpoint(signal, self.backend.clone())),
                now,
            )
            .unwrap()
        };
        let couriers = self
            .settings
            .selection
            .signals
            .iter()
            .map(courier)
            .collect();
        let ingest = Ingest::new(journal.clone(), self.settings.reading.clone()).unwrap();
        self.parts = Some(Parts {
            journal,
            ingest,
            couriers,
            has_caught_up: false,
        });
    }

    fn survive(&mut self, now: Millis, step: impl FnOnce(&mut Parts)) {
        match catch_unwind(AssertUnwindSafe(|| step(self.parts()))) {
            Err(crash) if crash.is::<Crash>() => self.restart(now),
            outcome => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
        }
    }

    pub fn catch_up(&mut self, now: Millis) {
        self.pass(now, Scope::Everything, usize::MAX);
    }

    /// As after hints for some of the wires.
    pub fn read(&mut self, now: Millis, hinted: &[WirePath]) {
        let scope = if self.parts().has_caught_up && self.random.bool() {
            Scope::Only(hinted)
        } else {
            Scope::Everything
        };
        let chunks = self.random.usize(..8);
        self.pass(now, scope, chunks);
    }

    fn pass(&mut self, now: Millis, scope: Scope<'_>, chunks_left: usize) {
        let mut reader = Reader {
            chunks_left,
            events_per_commit: self.random.usize(1..30),
        };
        self.survive(now, |parts| {
            parts.has_caught_up = parts
                .ingest
                .pass(scope, now, &mut reader)
                .unwrap()
                .is_continue()
        });
    }

    pub fn deliver(&mut self, now: Millis) {
        for _ in 0..self.random.u8(1..6) {
            let which = self.random.usize(..3);
            self.survive(now, |parts| _ = parts.couriers[which].step(now).unwrap());
        }
    }

    pub fn resend(&mut self, everything: bool) {
        let selection = self.settings.selection.clone();
        self.parts()
            .journal
            .lock()
            .requeue(&selection, everything)
            .unwrap();
    }

    /// `resend`, then `export --final`, to an endpoint with passing faults only.
    pub fn finish(mut self, now: Millis) -> Received {
        self.backend.lock().unwrap().is_recovering = true;
        self.resend(false);
        self.catch_up(now);
        self.parts().ingest.release_all(now).unwrap();
        for courier in &mut self.parts().couriers {
            courier.hurry();
            while !matches!(courier.step(now).unwrap(), Step::Idle(_)) {}
        }
        let status = self.parts().journal.lock().status().unwrap();
        assert!(
            status
                .signals
                .values()
                .all(|signal| signal.held + signal.queued + signal.refused == 0),
            "{status:?}"
        );
        std::mem::take(&mut self.backend.lock().unwrap().received)
    }
}
