//! How the command around a bridge tells it to stop, or that its settings have changed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::Permit;
use crate::ingest::Waker;

/// Where a running bridge learns that its settings have changed.
pub trait Reload {
    /// Says no from a change until [`Reload::reload`] has judged it.
    fn permit(&self) -> Permit;

    fn reload(&mut self) -> Reloaded;
}

pub enum Reloaded {
    /// The bridge is to end, for one with the new settings.
    New,
    Same,
    /// With the reason.
    Rejected(String),
}

/// Asks a bridge to flush and return, from any thread.
#[derive(Clone, Default)]
pub struct Stopper {
    asked: Arc<AtomicBool>,
    waker: Arc<Mutex<Option<Waker>>>,
}

impl Stopper {
    pub fn stop(&self) {
        self.asked.store(true, Ordering::Relaxed);
        self.waker
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .for_each(Waker::wake);
    }

    /// A stop is to end this wait.
    pub(super) fn wake_by(&self, waker: Waker) {
        *self.waker.lock().unwrap_or_else(PoisonError::into_inner) = Some(waker);
    }

    pub fn is_asked(&self) -> bool {
        self.asked.load(Ordering::Relaxed)
    }
}
