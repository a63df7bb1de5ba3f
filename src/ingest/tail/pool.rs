//! Works on many jobs at once and hands over the results in the jobs' order, in bounded memory.

use std::num::NonZero;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

/// Beyond this the consumer is the limit, and each worker costs memory.
const MOST_WORKERS: usize = 4;
/// How many jobs may be done or under way ahead of the consumer.
const WINDOW: usize = 24;

/// Runs `work` on each job, with a scratch buffer. It sends any number of results, and should stop
/// when sending returns false, which it does once `consume` has failed.
pub fn in_order<J: Sync, R: Send, E>(
    jobs: &[J],
    work: impl Fn(&J, &mut Vec<u8>, &mut dyn FnMut(R) -> bool) + Sync,
    mut consume: impl FnMut(&J, R) -> Result<(), E>,
) -> Result<(), E> {
    if let [job] = jobs {
        let mut outcome = Ok(());
        work(job, &mut Vec::new(), &mut |result| {
            outcome = consume(job, result);
            outcome.is_ok()
        });
        return outcome;
    }
    let workers = thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MOST_WORKERS)
        .min(jobs.len());
    let (announce, started) = sync_channel::<Receiver<R>>(WINDOW);
    // A job is taken and announced under one lock, which keeps the announcements in order.
    let queue = Mutex::new((jobs.iter(), announce));
    let take = || {
        let (waiting, announce) = &mut *queue.lock().ok()?;
        let job = waiting.next()?;
        let (results, receiver) = sync_channel(1);
        announce.send(receiver).ok()?;
        Some((job, results))
    };
    thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                let mut buffer = Vec::new();
                while let Some((job, results)) = take() {
                    work(job, &mut buffer, &mut |result| results.send(result).is_ok());
                }
            });
        }
        jobs.iter()
            .zip(started)
            .try_for_each(|(job, results)| results.into_iter().try_for_each(|r| consume(job, r)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_a_failure_stops_the_rest() {
        let jobs: Vec<u32> = (0..500).collect();
        let mut seen = Vec::new();
        let work = |job: &u32, _: &mut Vec<u8>, send: &mut dyn FnMut(u32) -> bool| {
            _ = (0..3).all(|n| send(job * 3 + n))
        };
        let outcome = in_order(&jobs, work, |_, result| {
            seen.push(result);
            if result == 700 { Err("stop") } else { Ok(()) }
        });
        assert_eq!((outcome, seen), (Err("stop"), (0..=700).collect()));
    }
}
