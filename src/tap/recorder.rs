//! Follows the calls that tapped processes report, and saves each while it runs and when it ends.

use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use bytes::BytesMut;

use super::encoding::MOST_BYTES;
use super::frames::{self, Frame, NodeError, Place, Report};
use super::keeper::{CurrentSettings, Keeper, Kept, Obstacle};
use super::{AttemptId, Capture, Captures, Outcome, Secrets, Traffic};
use crate::kimi::{credentials, homes};
use crate::model::Name;
use crate::platform::UserDirs;
use crate::platform::inbox::{Event, Inbox};

/// A kill of the recorder loses about this much of a running call.
const SAVE_EVERY: Duration = Duration::from_millis(200);
/// Saving a long stream takes no more than one part in this many of the time.
const REST_FACTOR: u32 = 20;
/// For a call that has ended and meets an obstacle.
const MOST_TRIES: u32 = 10;
/// While no process is connected, the command is probably about to end.
const LOOK_FOR_END: Duration = Duration::from_millis(10);
/// For a process that the command has left behind.
const GRACE: Duration = Duration::from_millis(500);
const TRIM_EVERY: Duration = Duration::from_secs(2);

pub struct Recorder {
    keeper: Keeper,
    secrets: Secrets,
    processes: HashMap<u32, Process>,
    /// By process and request, so that one process's calls are saved in the order that they began.
    calls: BTreeMap<(u32, u32), Call>,
    has_seen_node: bool,
    /// How many requests were lost, for each reason.
    losses: BTreeMap<String, u64>,
}

#[derive(Default)]
struct Process {
    unread: BytesMut,
    node: Name,
}

#[derive(Default)]
struct Call {
    traffic: Traffic,
    place: Place,
    node: Name,
    stored: Option<AttemptId>,
    /// When to save it. `None` while it has nothing new.
    due: Option<Instant>,
    last_save_took: Duration,
    has_ended: bool,
    tries: u32,
}

impl Recorder {
    pub fn new(captures: Captures, settings: CurrentSettings) -> Self {
        Self {
            keeper: Keeper::new(captures, settings),
            secrets: Secrets::default(),
            processes: HashMap::new(),
            calls: BTreeMap::new(),
            has_seen_node: false,
            losses: BTreeMap::new(),
        }
    }

    /// Records until the command has ended and all that it sent is saved. Returns what the user
    /// should be told.
    pub(crate) fn run(mut self, inbox: &Inbox, has_ended: impl Fn() -> bool) -> Vec<String> {
        // What fails now is tried again, and reported at the end.
        let _ = self.keeper.tidy();
        let mut trimmed = Instant::now();
        while !has_ended() {
            let longest = match self.processes.is_empty() {
                true => LOOK_FOR_END,
                false => SAVE_EVERY,
            };
            let next_due = self.calls.values().filter_map(|call| call.due).min();
            let wait = next_due.map_or(longest, |due| longest.min(due - Instant::now()));
            match inbox.events.recv_timeout(wait) {
                Ok(event) => self.take(event),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => std::thread::sleep(wait),
            }
            self.save_due(Instant::now());
            if trimmed.elapsed() >= TRIM_EVERY {
                let _ = self.keeper.trim();
                trimmed = Instant::now();
            }
        }
        self.drain(inbox);
        while self.keeper.is_holding() {
            std::thread::sleep(SAVE_EVERY);
        }
        self.finish()
    }

    fn drain(&mut self, inbox: &Inbox) {
        inbox.await_connections(|event| self.take(event));
        let deadline = Instant::now() + GRACE;
        while !self.processes.is_empty()
            && let Ok(event) = inbox.events.recv_timeout(deadline - Instant::now())
        {
            self.take(event);
        }
    }

    fn finish(mut self) -> Vec<String> {
        for call in self.calls.values_mut() {
            call.end();
            call.tries = MOST_TRIES;
        }
        self.save_due(Instant::now());
        let mut problems = Vec::new();
        if let (Err(obstacle), true) = (self.keeper.tidy(), self.losses.is_empty()) {
            problems.push(format!("old captures were not removed: {obstacle}"));
        }
        problems.extend(self.keeper.notice());
        for (reason, count) in &self.losses {
            problems.push(format!("{count} request(s) were not captured: {reason}"));
        }
        if !self.has_seen_node {
            problems.push(
                "nothing was captured: the command ran no Node that takes NODE_OPTIONS".into(),
            );
        }
        problems
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Opened(process) => drop(self.processes.insert(process, Process::default())),
            Event::Bytes(process, bytes) => self.read(process, &bytes),
            Event::Closed(process) => self.close(process),
        }
    }

    fn close(&mut self, process: u32) {
        self.processes.remove(&process);
        let calls = self.calls.range_mut((process, 0)..=(process, u32::MAX));
        calls.for_each(|(_, call)| call.end());
    }

    fn read(&mut self, id: u32, bytes: &[u8]) {
        let Some(process) = self.processes.get_mut(&id) else {
            return;
        };
        process.unread.extend_from_slice(bytes);
        loop {
            let frame = match frames::next(&mut process.unread) {
                Ok(Some(frame)) => frame,
                Ok(None) => return,
                Err(frames::Malformed) => {
                    self.lose("a process sent what the recorder cannot read".into());
                    return self.close(id);
                }
            };
            let key = (id, frame.request);
            match &frame.report {
                Report::Hello(hello) => {
                    process.node = Name::new(&hello.node);
                    self.has_seen_node = true;
                }
                Report::Begin(_) => self.calls.entry(key).or_default().node = process.node.clone(),
                _ => {}
            }
            if let Some(call) = self.calls.get_mut(&key).filter(|call| !call.has_ended) {
                call.add(frame);
            }
        }
    }

    fn lose(&mut self, reason: String) {
        *self.losses.entry(reason).or_default() += 1;
    }

    fn save_due(&mut self, now: Instant) {
        let is_due = |_: &_, call: &mut Call| call.due.is_some_and(|due| due <= now);
        for (key, mut call) in Vec::from_iter(self.calls.extract_if(.., is_due)) {
            let began = Instant::now();
            call.due = None;
            if self.save(key.0, &mut call) {
                call.last_save_took = began.elapsed();
                self.calls.insert(key, call);
            }
        }
    }

    /// Anew for each call, since a login is renewed and a provider can be added.
    fn learn_secrets(&mut self, call: &Call) -> Result<(), Obstacle> {
        if call.stored.is_some() {
            return Ok(());
        }
        let mut homes = call.place.homes(&self.keeper.settings()?.reading);
        homes.extend(UserDirs::find().iter().flat_map(homes::defaults));
        homes.sort();
        homes.dedup();
        let of_homes = homes.iter().flat_map(|home| credentials::of_home(home));
        for credential in of_homes.chain(credentials::of_environment()) {
            self.secrets.learn_configured(credential);
        }
        Ok(())
    }

    /// False once there is no more to do for this call.
    fn save(&mut self, process: u32, call: &mut Call) -> bool {
        let is_answered = call.traffic.status.is_some();
        if is_answered && call.traffic.request.is_empty() {
            let node = &call.node;
            self.lose(format!(
                "Node {node} is too old to show their bodies; use Node 24.15 or later"
            ));
            return false;
        }
        let learned = self.learn_secrets(call);
        let Some(capture) = Capture::of(&call.traffic, &mut self.secrets) else {
            // The rest of its request may yet come.
            return !is_answered && !call.has_ended;
        };
        match learned.and_then(|()| {
            self.keeper
                .keep(&capture, call.stored, process, &call.place)
        }) {
            Ok(Kept::As(id)) => {
                call.stored = Some(id);
                !call.has_ended
            }
            Ok(Kept::Excluded) => false,
            Ok(Kept::TooLarge) => {
                self.lose("each is too large for tap_max_size".into());
                false
            }
            Err(obstacle) if call.tries >= MOST_TRIES => {
                self.lose(obstacle.to_string());
                false
            }
            Err(_) => {
                call.tries += u32::from(call.has_ended && !self.keeper.is_holding());
                call.due = Some(Instant::now() + SAVE_EVERY);
                true
            }
        }
    }
}

impl Call {
    fn add(&mut self, Frame { time, report, .. }: Frame) {
        let traffic = &mut self.traffic;
        traffic.last_seen = time;
        let rest = SAVE_EVERY.max(self.last_save_took * REST_FACTOR);
        self.due.get_or_insert_with(|| Instant::now() + rest);
        match report {
            Report::Hello(_) => {}
            Report::Begin(begin) => {
                traffic.started = time;
                traffic.request_headers = begin.headers.pairs();
                (traffic.url, self.place) = (begin.url, begin.place);
            }
            Report::Sent(bytes) => traffic.request.extend_from_slice(&bytes),
            Report::Headers(response) => {
                traffic.status = Some(response.status);
                traffic.response_headers = response.headers.pairs();
            }
            Report::Received(bytes) => {
                traffic.first_byte.get_or_insert(time);
                traffic.response.extend_from_slice(&bytes);
            }
            Report::End(error) => {
                traffic.outcome = error.map_or(Outcome::Complete, NodeError::outcome);
                return self.end();
            }
        }
        if traffic.request.len().max(traffic.response.len()) > MOST_BYTES {
            self.end();
        }
    }

    fn end(&mut self) {
        self.has_ended = true;
        self.due = Some(Instant::now());
    }
}
