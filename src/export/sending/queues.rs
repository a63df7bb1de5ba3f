//! Brings the journal's queues in line with the settings, and makes an exporter for each.

use std::path::PathBuf;
use std::time::Duration;

use super::Exporter;
use super::counting::Counting;
use super::feed::{Feed, Outlet};
use super::records::RecordFeed;
use super::rounds::CounterFeed;
use super::witness::Witness;
use crate::counters::Labelling;
use crate::export::Destination;
use crate::model::{Fingerprint, Installation, Millis, Signal};
use crate::platform::{self, APP, UserDirs};
use crate::policy::{Exclusions, Gate, Host, Prices};
use crate::store::{Fault, QueueId, SharedStore, Store, StoreError, Survives, Tx};
use crate::transport::Transport;

const HISTORY_AFTER: Duration = Duration::from_hours(1);
/// A job's last step sees its home for the first time, and all of the job is to count.
const HISTORY_AFTER_A_JOB: Duration = Duration::from_hours(24);

/// One signal of one destination, and the way there.
pub struct Route {
    pub destination: Destination,
    pub signal: Signal,
    pub transport: Box<dyn Transport>,
}

#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub id: Fingerprint,
    pub host: Host,
    /// For the counters' witnesses.
    pub cache_dir: Option<PathBuf>,
}

impl Machine {
    pub fn this() -> Self {
        let (os, arch) = platform::os_and_arch();
        Self {
            id: platform::machine(),
            host: Host {
                name: platform::host_name(),
                os,
                arch,
            },
            cache_dir: UserDirs::find().map(|dirs| dirs.cache.join(APP)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// `run` or `export`.
    Usual,
    /// `export --final`.
    Final,
    /// Its settings are not remembered as those of the last run.
    Resend,
}

pub fn open_exporters(
    store: &SharedStore,
    routes: Vec<Route>,
    exclusions: &Exclusions,
    prices: &Prices,
    machine: &Machine,
    purpose: Purpose,
    now: Millis,
) -> Result<Vec<Exporter>, StoreError> {
    let locked = store.lock();
    locked.write(Survives::PowerLoss, |tx| {
        let queues = find_queues(tx, &routes)?;
        if purpose != Purpose::Resend {
            for (queue, ..) in tx.queues()? {
                tx.update_queue(queue, |state| state.is_on = queues.contains(&queue))?;
            }
            for (route, queue) in routes.iter().zip(&queues) {
                note_endpoint(tx, *queue, route)?;
                tx.select(
                    *queue,
                    &route.destination.selection,
                    exclusions.fingerprint(),
                )?;
            }
        }
        let (installation, witnesses) = identify(tx, &locked, machine, &routes, &queues, now)?;
        let open = |((route, queue), witness): ((Route, QueueId), Option<Witness>)| {
            let Route {
                destination,
                signal,
                transport,
            } = &route;
            let envelope = destination
                .labels
                .envelope(*signal, &installation, &machine.host);
            let gate = Gate {
                exclusions: exclusions.clone(),
                prices: prices.clone(),
                envelope: tx.put_envelope(&envelope)?,
                labels_projects: destination.labels.projects,
            };
            let outlet = Outlet {
                store: store.clone(),
                queue,
                endpoint: transport.id(),
                gate,
                envelope,
                packing: transport.packing(),
            };
            let feed: Box<dyn Feed> = match signal {
                Signal::Metrics => {
                    Box::new(counter_feed(tx, outlet, &route, witness, purpose, now)?)
                }
                Signal::Logs | Signal::Traces => Box::new(RecordFeed::new(
                    outlet,
                    *signal,
                    destination.signals.contains(&Signal::Traces),
                )),
            };
            Ok(Exporter::new(
                route,
                store.clone(),
                queue,
                &tx.queue_state(queue)?,
                feed,
            ))
        };
        routes
            .into_iter()
            .zip(queues)
            .zip(witnesses)
            .map(open)
            .collect()
    })
}

/// Queues again what was refused or, with `everything`, all that each destination selects. Returns
/// how many records and spans, or `None` if the bridge that owns `store` would send them elsewhere.
pub fn requeue(
    store: &Store,
    routes: &[Route],
    everything: bool,
) -> Result<Option<u64>, StoreError> {
    store.write(Survives::PowerLoss, |tx| {
        let is_served = |route: &Route| -> Result<bool, Fault> {
            let queue = tx.find_queue(&route.destination.name, route.signal)?;
            let state = queue.map(|queue| tx.queue_state(queue)).transpose()?;
            Ok(state
                .is_some_and(|state| state.is_on && state.endpoint == Some(route.transport.id())))
        };
        for route in routes {
            if !store.is_owned() && !is_served(route)? {
                return Ok(None);
            }
        }
        let again = |(route, queue): (&Route, QueueId)| match everything {
            true => tx.requeue_all(queue, route.signal, &route.destination.selection),
            false => tx.requeue_refused(queue, &route.destination.selection),
        };
        routes
            .iter()
            .zip(find_queues(tx, routes)?)
            .map(again)
            .sum::<Result<_, _>>()
            .map(Some)
    })
}

/// A destination that is new by its name takes over the queues that last sent to its endpoint.
fn find_queues(tx: &Tx<'_>, routes: &[Route]) -> Result<Vec<QueueId>, Fault> {
    for route in routes {
        let (stored, name) = (tx.queues()?, &route.destination.name);
        if stored.iter().any(|(_, known, _)| known == name) {
            continue;
        }
        for (queue, old_name, signal) in stored {
            if signal == route.signal
                && tx.queue_state(queue)?.endpoint == Some(route.transport.id())
            {
                tx.rename_destination(&old_name, name)?;
                break;
            }
        }
    }
    routes
        .iter()
        .map(|route| tx.queue(&route.destination.name, route.signal))
        .collect()
}

fn note_endpoint(tx: &Tx<'_>, queue: QueueId, route: &Route) -> Result<(), Fault> {
    tx.update_queue(queue, |state| {
        let before = state.endpoint.replace(route.transport.id());
        state.endpoint_shown = Some(route.transport.to_string());
        if before != state.endpoint {
            (state.most_items, state.most_bytes) = (None, None);
            if before.is_some() && state.last_success.is_some() && route.signal != Signal::Metrics {
                let (signal, name) = (route.signal, &route.destination.name);
                tracing::warn!("the endpoint has changed for {signal}; `kimi-otel resend --to {name} --since DATE` gives it what the old one got");
            }
        }
    })
}

/// The state's ids, and each route's witness. After a restore from a backup the counters start anew.
fn identify(
    tx: &Tx<'_>,
    store: &Store,
    machine: &Machine,
    routes: &[Route],
    queues: &[QueueId],
    now: Millis,
) -> Result<(Installation, Vec<Option<Witness>>), Fault> {
    if !store.is_owned() {
        return Ok((
            Installation::default(),
            routes.iter().map(|_| None).collect(),
        ));
    }
    let installation = tx.installation(machine.id, store.file_fingerprint(), false)?;
    let (mut witnesses, mut is_restored) = (Vec::new(), false);
    for (route, queue) in routes.iter().zip(queues) {
        let cache_dir = machine
            .cache_dir
            .as_ref()
            .filter(|_| route.signal == Signal::Metrics);
        let witness = cache_dir
            .map(|dir| Witness::new(dir, store.dir(), &installation, route.transport.id()));
        if let Some(time) = witness.as_ref().and_then(Witness::read)
            && time > tx.queue_state(*queue)?.witnessed
        {
            tracing::warn!(
                "the state is older than what {} has got, as after a restore; its counters start anew",
                route.transport
            );
            tx.drop_all_series(*queue)?;
            tx.update_queue(*queue, |state| {
                (state.witnessed, state.counted_before) = (time, time.min(now))
            })?;
            is_restored = true;
        }
        witnesses.push(witness);
    }
    Ok((
        tx.installation(machine.id, store.file_fingerprint(), is_restored)?,
        witnesses,
    ))
}

fn counter_feed(
    tx: &Tx<'_>,
    outlet: Outlet,
    route: &Route,
    witness: Option<Witness>,
    purpose: Purpose,
    now: Millis,
) -> Result<CounterFeed, Fault> {
    let destination = &route.destination;
    let counting = Counting {
        labelling: Labelling {
            session_ids: destination.session_ids_in_metrics,
            project: destination.labels.projects,
            shared: outlet.envelope.series_labels(),
            temporality: destination.temporality,
        },
        history_after: if purpose == Purpose::Final {
            HISTORY_AFTER_A_JOB
        } else {
            HISTORY_AFTER
        },
    };
    counting.relabel(tx, &outlet, now)?;
    let last_point = tx.update_queue(outlet.queue, |state| {
        state.counting_since.get_or_insert(now);
        state.last_point
    })?;
    Ok(CounterFeed::new(
        outlet,
        counting,
        witness,
        destination.metric_interval,
        route.transport.is_endpoint(),
        last_point,
    ))
}
