use super::*;

const CEILING: u64 = i64::MAX.cast_unsigned();
const MINUTE: Duration = Duration::from_mins(1);
const ROUND: Round = Round {
    streak: 1,
    opening_lasts: MINUTE,
};

fn at(minute: u32) -> Millis {
    Millis::new(1_800_000_000_000) + MINUTE * minute
}

fn series(temporality: Temporality) -> Series {
    let key = SeriesKey {
        measure: Measure::Commits,
        session: None,
        project: None,
        shared: Default::default(),
        temporality,
        repeat_of: None,
    };
    Series::new(key, at(0))
}

fn recent(amount: u64) -> Sum {
    Sum {
        recent: vec![amount],
        ..Sum::default()
    }
}

fn history(amount: u64) -> Sum {
    Sum {
        history: vec![amount],
        ..Sum::default()
    }
}

fn values(series: &mut Series, round: Round, minutes: std::ops::Range<u32>) -> Vec<u64> {
    let sweeps =
        minutes.flat_map(|minute| [(Sweep::Openings, at(minute)), (Sweep::Values, at(minute))]);
    let send = |(sweep, now)| {
        series
            .offer(round, sweep, now)
            .inspect(|_| series.acknowledge(round, now))
    };
    sweeps
        .filter_map(send)
        .map(|point| point.amounts[0])
        .collect()
}

#[test]
fn a_series_opens_with_its_previous_value_and_repeats_for_an_hour() {
    let mut series = series(Temporality::Cumulative);
    series.add(&recent(5), at(0));
    assert_eq!(
        values(&mut series, ROUND, 0..100),
        [&[0][..], &[5; 59]].concat()
    );
    series.add(&recent(2), at(100));
    assert_eq!(values(&mut series, ROUND, 100..103), [5, 7, 7]);
    series.add(&recent(1), at(103));
    assert_eq!(
        values(&mut series, Round { streak: 2, ..ROUND }, 103..105),
        [7, 8]
    );
}

#[test]
fn history_is_sent_once_and_never_raises_a_sent_series() {
    let mut series = series(Temporality::Cumulative);
    assert!(series.add(&history(9), at(0)));
    assert_eq!(values(&mut series, ROUND, 0..5), [9]);
    assert!(!series.add(&history(9), at(5)));
    series.add(&recent(1), at(5));
    assert_eq!(values(&mut series, ROUND, 5..7), [9, 10]);
}

#[test]
fn an_unacknowledged_delta_is_repeated_unchanged_and_history_is_in_none() {
    let mut series = series(Temporality::Delta);
    series.add(&history(9), at(0));
    series.add(&recent(5), at(0));
    let first = series.offer(ROUND, Sweep::Values, at(1));
    series.add(&recent(2), at(2));
    assert_eq!(series.clone().offer(ROUND, Sweep::Openings, at(3)), first);
    assert_eq!(values(&mut series, ROUND, 3..9), [5, 2]);
}

#[test]
fn a_refused_repeat_goes_on_unchanged_and_holds_up_nothing() {
    let mut series = series(Temporality::Delta);
    series.add(&recent(5), at(0));
    let first = series.offer(ROUND, Sweep::Values, at(1));
    series.add(&recent(2), at(2));
    let mut repeat = series.refuse(&series.clone()).unwrap();
    assert_eq!(values(&mut series, ROUND, 3..9), [2]);
    assert_eq!(repeat.offer(ROUND, Sweep::Openings, at(9)), first);
}

#[test]
fn totals_stop_at_the_largest_integer_that_otlp_has() {
    let mut series = series(Temporality::Cumulative);
    for _ in 0..3 {
        series.add(&recent(CEILING), at(0));
    }
    assert_eq!(values(&mut series, ROUND, 0..2), [0, CEILING]);
}

/// Each session counts in an amount of its own, so a point shows whose it has.
#[test]
fn a_shared_series_never_rises_by_an_excluded_session_and_loses_nothing() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let temporality = [Temporality::Cumulative, Temporality::Delta][random.usize(..2)];
        let mut series = Series {
            phase: Phase::Silent,
            ..series(temporality)
        };
        let (mut truth, mut is_excluded) = (vec![0; 3], [false; 3]);
        for minute in 0..60 {
            let (session, now) = (random.usize(..3), at(minute));
            match random.u8(..6) {
                _ if minute >= 55 => is_excluded = [false; 3],
                0 => is_excluded[session] ^= true,
                1 | 2 if !is_excluded[session] => {
                    let mut sum = Sum {
                        recent: vec![0; 3],
                        ..Sum::default()
                    };
                    (sum.recent[session], truth[session]) = (1, truth[session] + 1);
                    sum.shares.count(SessionKey(session as u64), &sum.recent);
                    series.add(&sum, now);
                }
                _ => {}
            }
            for (session, is_excluded) in (0..).zip(is_excluded) {
                let ruling = if is_excluded {
                    Ruling::Withhold
                } else {
                    Ruling::Count
                };
                // A delta that is set aside is repeated once its sessions are allowed.
                if let Some(repeat) = series.rule(SessionKey(session), ruling, now) {
                    assert_eq!(repeat.shown, series.acknowledged);
                }
            }
            for sweep in [Sweep::Openings, Sweep::Values] {
                let before = series.clone();
                let Some(point) = series.offer(ROUND, sweep, now) else {
                    continue;
                };
                assert!(series.total.iter().any(|amount| *amount > 0) || before.was_sent);
                for session in (0..3).filter(|session| is_excluded[*session]) {
                    assert_eq!(series.shown[session], before.shown[session], "{seed}");
                    assert!(temporality == Temporality::Cumulative || point.amounts[session] == 0);
                }
                match random.u8(..4) {
                    0 if minute < 55 => series = before,
                    1 if minute < 55 => {}
                    _ => series.acknowledge(ROUND, now),
                }
            }
        }
        assert_eq!(series.acknowledged, truth, "{seed}");
    }
}

#[test]
fn an_opening_is_anonymous_until_this_endpoint_has_been_offered_it() {
    let mut series = series(Temporality::Cumulative);
    series.add(&history(9), at(0));
    assert!(series.has_anonymous_opening());
    assert_eq!(values(&mut series, ROUND, 0..2), [9]);
    assert!(!series.has_anonymous_opening());
    series.is_from_elsewhere = true;
    series.add(&recent(2), at(5));
    assert!(series.has_anonymous_opening());
    series.start_anew(at(5));
    assert_eq!(values(&mut series, ROUND, 5..7), [0, 2]);
}
