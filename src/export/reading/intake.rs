//! Takes in what was read. One transaction moves cursors and stores their events, or does neither.

use foldhash::{HashMap, HashSet};

use super::release::{Readable, release_times};
use super::turns::{self, EarlySpans};
use crate::ingest::{Chunk, Job, Ledger, claim};
use crate::kimi::resolve::Pending;
use crate::model::{
    AgentKey, Detail, Event, Fingerprint, HomeId, Identity, Millis, Origin, Stream, WireId,
};
use crate::store::{CursorRow, EventWriter, Fault, Hold, KnownWire, Store, Survives, Tx};

/// Dropping it undoes it.
pub struct Intake<'s> {
    events: EventWriter<'s>,
    tx: Tx<'s>,
    pub survives: Survives,
    now: Millis,
    holds: HashMap<Fingerprint, Vec<Hold>>,
    named: HashSet<AgentKey>,
    early_spans: EarlySpans,
}

impl<'s> Intake<'s> {
    pub fn begin(store: &'s Store, survives: Survives, now: Millis) -> Result<Self, Fault> {
        let tx = store.begin(survives)?;
        let mut holds = HashMap::<_, Vec<_>>::default();
        for hold in tx.holds()? {
            holds
                .entry(hold.identity.fingerprint)
                .or_default()
                .push(hold);
        }
        Ok(Self {
            events: EventWriter::new(&tx)?,
            tx,
            survives,
            now,
            holds,
            named: HashSet::default(),
            early_spans: EarlySpans::default(),
        })
    }

    pub fn store(&mut self, job: &Job, chunk: &mut Chunk) -> Result<(), Fault> {
        let agent = job.origin.agent_key();
        if chunk.restarted {
            // Whatever the new file still holds is given its wait back below.
            self.end_holds_of(agent)?;
        }
        self.bar_forgotten(&job.origin, chunk)?;
        turns::rejoin(&self.tx, &job.origin, chunk)?;
        claim(self, job, chunk)?;
        let stamp = chunk
            .at_end
            .then(|| chunk.cursor.position.stamp.fingerprint());
        self.tx.put_cursor(&CursorRow {
            wire: job.path.id(),
            known: KnownWire {
                home: HomeId::of(job.path.home()),
                stamp,
            },
            agent,
            losses: chunk.cursor.losses(),
            bytes: chunk.cursor.to_bytes(),
        })
    }

    /// The wire is gone, so what it holds is due.
    pub fn drop_wire(&mut self, wire: WireId) -> Result<(), Fault> {
        self.tx
            .drop_cursor(wire)?
            .map_or(Ok(()), |agent| self.end_holds_of(agent))
    }

    /// Stores the held events that are due by `time`. Call it only when all wires are caught up.
    pub fn release(&mut self, time: Millis, readable: Readable<'_>) -> Result<(), Fault> {
        let holds = release_times(&self.tx, readable)?.into_iter();
        for (identity, _) in holds.filter(|(_, due)| *due <= time) {
            match self.tx.held_event(identity)? {
                Some(event) => self.complete(&event)?,
                None => _ = self.take_hold(identity)?,
            }
        }
        Ok(())
    }

    /// Call it when a pass has read all that it will, since a later wire may hold a turn's parent.
    pub fn place_turns(&self) -> Result<(), Fault> {
        turns::place(&self.tx)
    }

    /// Whether there is anything that a power cut must not take.
    pub fn has_events(&self) -> bool {
        self.events.count() > 0
    }

    pub fn commit(self) -> Result<(), Fault> {
        self.events.finish(&self.tx)?;
        self.tx.commit()
    }

    /// A session can be forgotten before it is read, as one that is excluded.
    fn bar_forgotten(&mut self, origin: &Origin, chunk: &mut Chunk) -> Result<(), Fault> {
        let Some(until) = self.tx.forgotten_until(origin.session_key())? else {
            return Ok(());
        };
        let finished = chunk.events.extract_if(.., |event| event.time < until);
        let pending = chunk
            .pending
            .extract_if(.., |pending| pending.event.time < until);
        for event in finished.chain(pending.map(|pending| pending.event)) {
            // A fork's copy of what its source still holds is the source's.
            if self.find_hold(event.identity).is_none() {
                self.events
                    .bar(origin.agent_key(), event.identity, event.time)?;
            }
        }
        Ok(())
    }

    fn end_holds_of(&mut self, agent: AgentKey) -> Result<(), Fault> {
        for hold in self
            .holds
            .values_mut()
            .flatten()
            .filter(|hold| hold.agent == agent)
        {
            hold.due = Millis::EPOCH;
        }
        self.tx.end_holds_of(agent)
    }

    fn find_hold(&self, identity: Identity) -> Option<Hold> {
        let mut rivals = self.holds.get(&identity.fingerprint)?.iter().copied();
        rivals.find(|rival| rival.identity.is_same(identity))
    }

    fn take_hold(&mut self, identity: Identity) -> Result<Option<Hold>, Fault> {
        let Some(hold) = self.find_hold(identity) else {
            return Ok(None);
        };
        let rivals = self.holds.entry(identity.fingerprint).or_default();
        rivals.retain(|rival| rival.identity != hold.identity);
        self.tx.drop_hold(hold.identity)?;
        if hold.identity != identity {
            // Its wire has lost or gained its first line, so a turn goes on under another id.
            self.tx.drop_turn(hold.identity.uid())?;
        }
        Ok(Some(hold))
    }

    /// Returns whose `event` is, if it was known.
    fn insert(&mut self, agent: AgentKey, event: &Event) -> Result<Option<AgentKey>, Fault> {
        let was_sent = self.early_spans.has(&self.tx, event)?;
        let streams = event
            .streams()
            .filter(|stream| !(was_sent && *stream == Stream::Spans));
        let owner = self.events.insert(agent, event, streams)?;
        if owner.is_none() {
            self.early_spans.note(&self.tx, event)?;
        }
        Ok(owner)
    }

    /// An agent's name is stored only with an event of its own.
    fn name(&mut self, origin: &Origin) -> Result<(), Fault> {
        if self.named.insert(origin.agent_key()) {
            self.tx.put_agent(origin)
        } else {
            Ok(())
        }
    }
}

impl Ledger for Intake<'_> {
    type Error = Fault;

    fn holder(&self, identity: Identity) -> Option<AgentKey> {
        self.find_hold(identity).map(|hold| hold.agent)
    }

    fn record(&mut self, origin: &Origin, event: &Event) -> Result<Option<AgentKey>, Fault> {
        let owner = self.insert(origin.agent_key(), event)?;
        match owner {
            None => {
                self.name(origin)?;
                turns::note(&self.tx, origin, event, false)?;
            }
            Some(_) => turns::extend(&self.tx, origin, event)?,
        }
        Ok(owner)
    }

    fn complete(&mut self, event: &Event) -> Result<(), Fault> {
        let Some(Hold { agent, .. }) = self.take_hold(event.identity)? else {
            return Ok(());
        };
        self.insert(agent, event)?;
        if matches!(event.detail, Detail::Turn(_))
            && let Some(source) = self.tx.source(agent)?
        {
            turns::note(&self.tx, &source.origin, event, false)?;
        }
        Ok(())
    }

    fn hold(
        &mut self,
        origin: &Origin,
        Pending { event, since, wait }: &Pending,
    ) -> Result<(), Fault> {
        let before = self.take_hold(event.identity)?;
        if before.is_none() && self.events.contains(event)? {
            return turns::extend(&self.tx, origin, event);
        }
        // A wait that was lengthened for a sleep stays so, and a record from the future does not
        // wait for the clock to reach it.
        let due = (*since + *wait)
            .max(before.map_or(Millis::EPOCH, |hold| hold.due))
            .min(self.now + *wait);
        let hold = Hold {
            identity: event.identity,
            agent: origin.agent_key(),
            due,
        };
        self.holds
            .entry(event.identity.fingerprint)
            .or_default()
            .push(hold);
        self.name(origin)?;
        self.tx.hold(hold, event)?;
        turns::note(&self.tx, origin, event, true)
    }
}
