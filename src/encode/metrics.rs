//! Points as metrics. Units become part of the Prometheus name, so they match Claude Code's exactly.

use std::collections::BTreeMap;

use opentelemetry_proto::tonic::metrics::v1 as proto;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value;
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, HistogramDataPoint, NumberDataPoint,
};

use super::attributes::{Attributes, Spares, seconds};
use super::body::{Field, List, Message};
use super::envelope::prefix;
use super::{Gauge, SeriesPoint};
use crate::counters::{HISTOGRAM_BOUNDS_MS, Measure, Temporality};
use crate::model::{Envelope, Millis, dollars};

const GAUGE: Field = Field(5, "gauge");
const SUM: Field = Field(7, "sum");
const HISTOGRAM: Field = Field(9, "histogram");
const POINTS: Field = Field(1, "dataPoints");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Metric {
    /// A name without the prefix, and a unit.
    Sum(&'static str, &'static str),
    Histogram(&'static str),
}

#[derive(Debug, Default)]
pub struct Metrics {
    number: NumberDataPoint,
    histogram: HistogramDataPoint,
    spares: Spares,
}

impl Metrics {
    pub fn write_series(&mut self, out: &mut List, envelope: &Envelope, all: &[SeriesPoint<'_>]) {
        let mut by_metric = BTreeMap::new();
        for series in all {
            let temporality = match series.key.temporality {
                Temporality::Cumulative => AggregationTemporality::Cumulative,
                Temporality::Delta => AggregationTemporality::Delta,
            };
            data_points(series, |metric, kind, value| {
                let points = by_metric
                    .entry((metric, temporality))
                    .or_insert_with(|| out.another(POINTS));
                match metric {
                    Metric::Sum(..) => points.push(self.sum(envelope, series, kind, value)),
                    Metric::Histogram(_) => points.push(self.histogram(envelope, series, value)),
                }
            });
        }
        for ((metric, temporality), points) in by_metric {
            let aggregation_temporality = temporality.into();
            match metric {
                Metric::Sum(name, unit) => {
                    let sum = proto::Sum {
                        aggregation_temporality,
                        is_monotonic: true,
                        ..Default::default()
                    };
                    let name = [prefix(envelope), name].concat();
                    write_metric(out, &name, unit, (SUM, &sum), points);
                }
                Metric::Histogram(name) => {
                    let histogram = proto::Histogram {
                        aggregation_temporality,
                        ..Default::default()
                    };
                    write_metric(out, name, "s", (HISTOGRAM, &histogram), points);
                }
            }
        }
    }

    pub fn write_gauge(
        &mut self,
        out: &mut List,
        envelope: &Envelope,
        gauge: &Gauge,
        time: Millis,
    ) {
        let mut points = out.another(POINTS);
        for (labels, value) in &gauge.points {
            let point = &mut self.number;
            point.start_time_unix_nano = 0;
            point.time_unix_nano = time.nanos();
            point.value = Some(Value::AsDouble(*value as f64));
            let mut attributes = Attributes::new(&mut point.attributes, &mut self.spares);
            for (key, value) in labels {
                attributes.put(key, value.as_str());
            }
            attributes.sign(envelope);
            points.push(point);
        }
        write_metric(
            out,
            gauge.name,
            "",
            (GAUGE, &proto::Gauge::default()),
            points,
        );
    }

    fn sum(
        &mut self,
        envelope: &Envelope,
        series: &SeriesPoint<'_>,
        kind: Option<&str>,
        value: f64,
    ) -> &NumberDataPoint {
        let point = &mut self.number;
        point.start_time_unix_nano = series.point.start.nanos();
        point.time_unix_nano = series.point.time.nanos();
        point.value = Some(Value::AsDouble(value));
        let mut attributes = Attributes::new(&mut point.attributes, &mut self.spares);
        attributes.maybe("type", kind);
        label(attributes, envelope, series);
        point
    }

    fn histogram(
        &mut self,
        envelope: &Envelope,
        series: &SeriesPoint<'_>,
        sum: f64,
    ) -> &HistogramDataPoint {
        let buckets = series.point.amounts.get(1..).unwrap_or_default();
        let point = &mut self.histogram;
        point.start_time_unix_nano = series.point.start.nanos();
        point.time_unix_nano = series.point.time.nanos();
        point.count = buckets.iter().copied().fold(0, u64::saturating_add);
        point.sum = Some(sum);
        buckets.clone_into(&mut point.bucket_counts);
        HISTOGRAM_BOUNDS_MS.map(seconds)[..].clone_into(&mut point.explicit_bounds);
        let attributes = Attributes::new(&mut point.attributes, &mut self.spares);
        label(attributes, envelope, series);
        point
    }
}

/// Gives each data point of a series: its metric, its `type` label, and its value or sum.
fn data_points(series: &SeriesPoint<'_>, mut each: impl FnMut(Metric, Option<&str>, f64)) {
    let amounts = &series.point.amounts;
    let amount = |at: usize| amounts.get(at).copied().unwrap_or(0);
    let mut count = |name, kind, at| each(Metric::Sum(name, ""), kind, amount(at) as f64);
    match series.key.measure {
        Measure::Usage(_) => {
            count("api_request.count", None, 4);
            let kinds = ["input", "output", "cacheRead", "cacheCreation"];
            for (at, kind) in kinds.into_iter().enumerate() {
                each(
                    Metric::Sum("token.usage", "tokens"),
                    Some(kind),
                    amount(at) as f64,
                );
            }
        }
        Measure::Lines(_) => {
            count("lines_of_code.count", Some("added"), 0);
            count("lines_of_code.count", Some("removed"), 1);
        }
        Measure::Sessions(_) => count("session.count", None, 0),
        Measure::Errors(_) => count("api_error.count", None, 0),
        Measure::Commits => count("commit.count", None, 0),
        Measure::PullRequests => count("pull_request.count", None, 0),
        Measure::EditDecisions(_) => count("code_edit_tool.decision", None, 0),
        Measure::ToolCalls(_) => count("tool.count", None, 0),
        Measure::Cost(_) => each(Metric::Sum("cost.usage", "USD"), None, dollars(amount(0))),
        Measure::ActiveTime => {
            each(
                Metric::Sum("active_time.total", "s"),
                Some("cli"),
                seconds(amount(0)),
            );
        }
        Measure::CallDuration(_) | Measure::FirstToken(_) if amounts.is_empty() => {}
        Measure::CallDuration(_) => {
            let metric = Metric::Histogram("gen_ai.client.inference.duration");
            each(metric, None, seconds(amount(0)));
        }
        Measure::FirstToken(_) => {
            let metric = Metric::Histogram("gen_ai.client.inference.time_to_first_chunk");
            each(metric, None, seconds(amount(0)));
        }
    }
}

fn label(mut attributes: Attributes<'_>, envelope: &Envelope, series: &SeriesPoint<'_>) {
    let key = series.key;
    key.measure.labels(|key, value| attributes.put(key, value));
    attributes.maybe("session.id", key.session.as_ref());
    attributes.project(series.project);
    attributes.sign(envelope);
}

fn write_metric(
    out: &mut List,
    name: &str,
    unit: &str,
    (field, data): (Field, &impl Message),
    points: List,
) {
    let metric = proto::Metric {
        name: name.to_owned(),
        unit: unit.to_owned(),
        ..Default::default()
    };
    let mut only = out.another(field);
    only.push_with(data, points);
    out.push_with(&metric, only);
}
