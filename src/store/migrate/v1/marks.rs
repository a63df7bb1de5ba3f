//! Format 1's delivery marks, as the lanes and seals of `default`'s queues.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use strum::IntoEnumIterator;

use super::meta;
use super::reader::{OldEvent, Reader};
use crate::model::{
    AgentKey, EndpointId, Envelope, EnvelopeId, EventName, Millis, Naming, Origin, Project, Seal,
    Selection, Signal, Stream,
};
use crate::store::format::stream_bit;
use crate::store::{Entry, Fault, Lane, QueueId, QueueState, Reason, Tx};

const DESTINATION: &str = "default";
/// Marks were stored a bucket of keys to a row.
const BUCKET_BITS: u32 = 40;
const HISTORY_AFTER: Duration = Duration::from_hours(1);
const SIGNALS: [Signal; 3] = [Signal::Logs, Signal::Metrics, Signal::Traces];
const EVENT_NAMES: [EventName; 10] = [
    EventName::ApiRequest,
    EventName::ApiError,
    EventName::ApiRetry,
    EventName::UserPrompt,
    EventName::ToolDecision,
    EventName::ToolResult,
    EventName::Compaction,
    EventName::SubagentCompleted,
    EventName::SkillActivated,
    EventName::TurnEnded,
];

pub struct Queues {
    by_signal: BTreeMap<Signal, (QueueId, QueueState)>,
    /// By its old number, each with whether it had project labels.
    envelopes: HashMap<u32, (EnvelopeId, bool)>,
}

impl Queues {
    pub fn copy(old: &Tx<'_>, new: &Tx<'_>) -> Result<Self, Fault> {
        let last_run = |input: &mut Reader<'_>| {
            let signals = input.list(|input| input.one_of(&SIGNALS))?;
            let events = input
                .list(|input| input.one_of(&EVENT_NAMES))?
                .into_iter()
                .collect();
            let selection = Selection {
                events,
                since: input.time()?,
            };
            let endpoints =
                input.list(|input| Some((input.one_of(&SIGNALS)?, input.take::<String>()?)))?;
            Some((signals, selection, BTreeMap::from_iter(endpoints)))
        };
        let (signals, selection, endpoints) = meta(old, "last_run", last_run)?.unwrap_or_default();
        let mut by_signal = BTreeMap::new();
        for signal in Signal::iter() {
            let mut state = meta(old, signal.into(), signal_record)?.unwrap_or_default();
            state.is_on = signals.contains(&signal);
            if state.is_on {
                state.selection = selection.clone();
            }
            if let Some(url) = endpoints.get(&signal) {
                state.endpoint = Some(EndpointId::of(url));
                // Its path can hold a key. The next run shows as much of it as is safe.
                state.endpoint_shown = Some(url.split('/').take(3).collect::<Vec<_>>().join("/"));
            }
            if signal == Signal::Metrics {
                state.counting_since = meta(old, "counting_since", |input| input.time())?;
                state.last_point =
                    meta(old, "last_point", |input| input.time())?.unwrap_or_default();
                state.counted_for = state.endpoint;
                state.has_unlabelled_series = true;
            }
            let queue = new.add_queue(DESTINATION, signal)?;
            new.update_queue(queue, |stored| stored.clone_from(&state))?;
            by_signal.insert(signal, (queue, state));
        }
        let mut envelopes = HashMap::new();
        let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, Reader::column(row, 1, envelope)?));
        for (number, stored) in old.all("SELECT id, body FROM envelopes", [], read)? {
            if let Some((envelope, has_projects)) = stored {
                envelopes.insert(number, (new.put_envelope(&envelope)?, has_projects));
            }
        }
        Ok(Self {
            by_signal,
            envelopes,
        })
    }

    pub fn metrics(&self) -> QueueId {
        self.by_signal[&Signal::Metrics].0
    }

    /// Their lanes have all the events that were copied.
    pub fn admit_all(&self, new: &Tx<'_>) -> Result<(), Fault> {
        let last = new.number("SELECT max(id) FROM arrivals", [])?;
        self.by_signal
            .values()
            .try_for_each(|(queue, _)| new.update_queue(*queue, |state| state.admitted = last))
    }
}

fn signal_record(input: &mut Reader<'_>) -> Option<QueueState> {
    let last_success = input.maybe(Reader::time)?;
    let last_error = input.take::<Option<(u64, String)>>()?;
    // A server's words could quote a key from the endpoint's URL.
    let unquoted = |(time, _)| (Millis::new(time), "it failed before the upgrade".to_owned());
    Some(QueueState {
        last_success,
        last_error: last_error.map(unquoted),
        rejected: input.take()?,
        ..QueueState::default()
    })
}

fn envelope(input: &mut Reader<'_>) -> Option<(Envelope, bool)> {
    let envelope = Envelope {
        schema: 1,
        naming: input.one_of(&[Naming::KimiCode, Naming::ClaudeCode])?,
        version: input.take()?,
        resource: input.take()?,
        identity: input.take()?,
        custom: input.take()?,
    };
    Some((envelope, input.take()?))
}

#[derive(Clone, Copy)]
enum State {
    Queued,
    Requeued,
    Waiting,
    Done,
    Refused,
}

/// Its envelope's number, and whether the record carried its span's ids.
type OldSeal = Option<(u32, bool)>;

/// Copies the marks of one event after another, in the order of their keys.
pub struct Marks<'a, 'c> {
    old: &'a Tx<'c>,
    new: &'a Tx<'c>,
    queues: &'a Queues,
    bucket: Option<u64>,
    /// Of that bucket, by stream number and key.
    marks: HashMap<(usize, u64), (State, OldSeal)>,
    entries: Vec<(Lane, Entry)>,
    seals: Vec<(Signal, u64, Seal)>,
    calls: BTreeMap<Signal, u64>,
    homes_seen: HashMap<AgentKey, Millis>,
}

impl<'a, 'c> Marks<'a, 'c> {
    pub fn new(old: &'a Tx<'c>, new: &'a Tx<'c>, queues: &'a Queues) -> Self {
        Self {
            old,
            new,
            queues,
            bucket: None,
            marks: HashMap::new(),
            entries: Vec::new(),
            seals: Vec::new(),
            calls: BTreeMap::new(),
            homes_seen: HashMap::new(),
        }
    }

    pub fn copy(&mut self, key: u64, origin: &Origin, stored: &OldEvent) -> Result<(), Fault> {
        if self.bucket != Some(key >> BUCKET_BITS) {
            self.flush()?;
            self.load(key >> BUCKET_BITS)?;
        }
        let bits = stored.event.streams().map(stream_bit).sum();
        for stream in stored.event.streams() {
            // Where the marks are damaged, a record is sent again rather than lost, and a counter is not raised twice.
            let unknown = if stream == Stream::Counters {
                State::Done
            } else {
                State::Queued
            };
            let (state, seal) = self
                .marks
                .get(&(number(stream), key))
                .copied()
                .unwrap_or((unknown, None));
            let (_, queue) = &self.queues.by_signal[&stream.signal()];
            let entry = Entry::new(key, bits, stream);
            let placed = match state {
                State::Queued if entry.is_in(&queue.selection) => Some((Lane::Queued, entry)),
                State::Queued => Some((Lane::LeftOut, entry)),
                State::Requeued => Some((
                    Lane::Queued,
                    Entry {
                        reason: Reason::Resent,
                        ..entry
                    },
                )),
                State::Waiting => Some((Lane::Waiting, entry)),
                State::Refused => Some((Lane::Refused, entry)),
                State::Done => None,
            };
            self.entries.extend(placed);
            if placed.is_none() && stored.event.call().is_some() {
                self.note_call(key, origin, stored, stream)?;
            }
            if let Some((number, is_linked)) = seal
                && let Some(&(envelope, has_projects)) = self.queues.envelopes.get(&number)
            {
                let seal = Seal {
                    envelope: Some(envelope).filter(|_| !stored.was_scrubbed),
                    is_linked,
                    project: origin
                        .project
                        .as_ref()
                        .filter(|_| has_projects)
                        .map(Project::id),
                    price: stored.price.clone(),
                    time: None,
                };
                self.seals.push((stream.signal(), entry.position, seal));
            }
        }
        Ok(())
    }

    /// Of a call that was delivered or counted. One that had no price is made up for when it gets one.
    fn note_call(
        &mut self,
        key: u64,
        origin: &Origin,
        stored: &OldEvent,
        stream: Stream,
    ) -> Result<(), Fault> {
        let late = match stream {
            Stream::Log(_) => Stream::Adjustment,
            Stream::Counters if !self.was_history(origin, stored.event.time)? => Stream::LateCost,
            _ => return Ok(()),
        };
        *self.calls.entry(stream.signal()).or_default() += 1;
        if stored.price.cost.is_none() {
            self.entries.push((Lane::Unpriced, Entry::late(key, late)));
        }
        Ok(())
    }

    /// Then no counter rose by it.
    fn was_history(&mut self, origin: &Origin, time: Millis) -> Result<bool, Fault> {
        let agent = origin.agent_key();
        let home_seen = match self.homes_seen.get(&agent) {
            Some(seen) => *seen,
            None => self
                .new
                .source(agent)?
                .map_or(Millis::MAX, |source| source.home_seen),
        };
        self.homes_seen.insert(agent, home_seen);
        let (_, state) = &self.queues.by_signal[&Signal::Metrics];
        Ok(time + HISTORY_AFTER < home_seen.max(state.counting_since.unwrap_or(Millis::MAX)))
    }

    fn load(&mut self, bucket: u64) -> Result<(), Fault> {
        use State::{Done, Queued, Refused, Requeued, Waiting};
        let mark = |input: &mut Reader<'_>| {
            Some((
                input.take::<u64>()?,
                input.one_of(&[Queued, Requeued, Waiting, Done, Refused])?,
                input.take::<OldSeal>()?,
            ))
        };
        let read = |row: &rusqlite::Row<'_>| {
            Ok((
                row.get(0)?,
                Reader::column(row, 1, |input| input.list(mark))?,
            ))
        };
        self.bucket = Some(bucket);
        self.marks.clear();
        for (stream, marks) in self.old.all(
            "SELECT stream, body FROM marks WHERE bucket = ?",
            [bucket],
            read,
        )? {
            let marks = marks.into_iter().flatten();
            self.marks
                .extend(marks.map(|(key, state, seal)| ((stream, key), (state, seal))));
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Fault> {
        for (&signal, (queue, state)) in &self.queues.by_signal {
            let calls = self.calls.remove(&signal).unwrap_or(0);
            self.new
                .update_queue(*queue, |stored| stored.calls += calls)?;
            for lane in Lane::iter() {
                let own = self.entries.iter().filter(|(its_lane, entry)| {
                    *its_lane == lane && entry.stream.signal() == signal
                });
                self.new
                    .lane(*queue, lane)
                    .insert(&Vec::from_iter(own.map(|(_, entry)| *entry)))?;
            }
            if let Some(endpoint) = state.endpoint {
                let own = self
                    .seals
                    .iter()
                    .filter(|(its_signal, ..)| *its_signal == signal);
                let seals: Vec<_> = own
                    .map(|(_, position, seal)| (*position, seal.clone()))
                    .collect();
                self.new.seal(*queue, endpoint, &seals)?;
            }
        }
        self.entries.clear();
        self.seals.clear();
        Ok(())
    }
}

fn number(stream: Stream) -> usize {
    match stream {
        Stream::Counters => 0,
        Stream::Spans => 1,
        // Format 1 had no marks for these.
        Stream::Adjustment | Stream::LateCost => usize::MAX,
        Stream::Log(name) => {
            2 + EVENT_NAMES
                .iter()
                .take_while(|other| **other != name)
                .count()
        }
    }
}
