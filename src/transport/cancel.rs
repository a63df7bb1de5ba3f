//! Ends the wait for an endpoint, so that a process can stop.

use tokio_util::sync::CancellationToken;

/// Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Cancel(CancellationToken);

impl Cancel {
    /// From any thread, and for good: later requests are not made.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    pub(super) async fn cancelled(&self) {
        self.0.cancelled().await;
    }

    /// `None` if cancelled before `work` ends. It is then dropped, or never begun.
    pub(super) async fn unless_cancelled<T>(self, work: impl Future<Output = T>) -> Option<T> {
        self.0.run_until_cancelled(work).await
    }
}
