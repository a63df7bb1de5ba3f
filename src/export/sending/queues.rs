//! Brings the journal's queues in line with the settings, and makes an exporter for each.

use std::path::PathBuf;
use std::time::Duration;

use super::Exporter;
use super::counting::Counting;
use super::feed::{Feed, Outlet};
use super::late::LatePrices;
use super::matching::assign_queues;
use super::records::RecordFeed;
use super::rounds::CounterFeed;
use super::witness::{Witness, identify};
use crate::counters::Labelling;
use crate::export::Destination;
use crate::model::{Fingerprint, Millis, Signal};
use crate::platform::{self, UserDirs};
use crate::policy::{Exclusions, Gate, Host, Prices};
use crate::store::{Fault, QueueId, SharedStore, StoreError, Survives, Tx};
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
            cache_dir: UserDirs::find().map(|dirs| dirs.own_cache()),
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
        let queues = assign_queues(tx, &routes)?;
        if purpose != Purpose::Resend {
            // `--endpoint` says nothing about the destinations of the files.
            let is_guest = routes
                .iter()
                .any(|route| route.destination.name == Destination::GUEST);
            for (queue, name, _) in tx.queues()? {
                let stays = is_guest && name != Destination::GUEST;
                tx.update_queue(queue, |state| {
                    state.is_on = queues.contains(&queue) || stays && state.is_on
                })?;
            }
            for (route, queue) in routes.iter().zip(&queues) {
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
                    purpose,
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

fn counter_feed(
    tx: &Tx<'_>,
    outlet: Outlet,
    route: &Route,
    witness: Option<Witness>,
    purpose: Purpose,
    now: Millis,
) -> Result<CounterFeed, Fault> {
    let destination = &route.destination;
    let mut counting = Counting {
        late: LatePrices::new(&outlet.gate.prices),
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
    counting.late.review(tx, &outlet)?;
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
        purpose == Purpose::Final,
    ))
}
