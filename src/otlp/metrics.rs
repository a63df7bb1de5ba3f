//! Series' points as metrics. Units become part of the Prometheus name, so they match Claude Code's exactly.

use std::collections::BTreeMap;

use super::attributes::{Attributes, decision, provider, seconds};
use super::protobuf::Writer;
use super::{Envelope, Request};
use crate::counters::{HISTOGRAM_BOUNDS_MS, Measure, Point, SeriesKey, Temporality};
use crate::price;

/// Field numbers of `Metric`, `NumberDataPoint` and `HistogramDataPoint`.
pub(super) mod field {
    pub const NAME: u32 = 1;
    pub const UNIT: u32 = 3;
    pub const GAUGE: u32 = 5;
    pub const SUM: u32 = 7;
    pub const HISTOGRAM: u32 = 9;

    pub const START: u32 = 2;
    pub const TIME: u32 = 3;
    pub const VALUE: u32 = 4;
    pub const ATTRIBUTES: u32 = 7;

    pub const COUNT: u32 = 4;
    pub const TOTAL: u32 = 5;
    pub const BUCKETS: u32 = 6;
    pub const BOUNDS: u32 = 7;
    pub const HISTOGRAM_ATTRIBUTES: u32 = 9;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Metric {
    /// A name without the prefix, and a unit.
    Sum(&'static str, &'static str),
    Histogram(&'static str),
}

struct Points<'a> {
    envelope: &'a Envelope,
    by_metric: BTreeMap<Metric, Writer>,
}

pub fn points<'a>(
    envelope: &Envelope,
    temporality: Temporality,
    series: impl Iterator<Item = (&'a SeriesKey, &'a Point)>,
) -> Request {
    let mut points = Points {
        envelope,
        by_metric: BTreeMap::new(),
    };
    let items = series.map(|(key, point)| points.add(key, point)).count();
    let temporality = if temporality == Temporality::Delta {
        1
    } else {
        2
    };
    let body = envelope.wrap(|scope| {
        for (metric, points) in points.by_metric {
            scope.message(2, |out| {
                let (prefix, name, unit, data) = match metric {
                    Metric::Sum(name, unit) => (envelope.prefix(), name, unit, field::SUM),
                    Metric::Histogram(name) => ("", name, "s", field::HISTOGRAM),
                };
                out.text(field::NAME, format_args!("{prefix}{name}"));
                out.bytes(field::UNIT, unit);
                out.message(data, |data| {
                    data.0.extend(points.0);
                    data.varint(2, temporality);
                    if let Metric::Sum(..) = metric {
                        data.varint(3, true.into());
                    }
                });
            });
        }
    });
    Request { body, items }
}

impl Points<'_> {
    fn add(&mut self, key: &SeriesKey, point: &Point) {
        let amount = |at: usize| point.amounts.get(at).copied().unwrap_or(0);
        let mut sum =
            |name, unit, kind, value| self.sum(Metric::Sum(name, unit), key, point, kind, value);
        match key.measure {
            Measure::Usage(_) => {
                for (at, kind) in ["input", "output", "cacheRead", "cacheCreation"]
                    .into_iter()
                    .enumerate()
                {
                    sum("token.usage", "tokens", Some(kind), amount(at) as f64);
                }
                sum("api_request.count", "", None, amount(4) as f64);
            }
            Measure::Lines { .. } => {
                sum("lines_of_code.count", "", Some("added"), amount(0) as f64);
                sum("lines_of_code.count", "", Some("removed"), amount(1) as f64);
            }
            Measure::Cost(_) => sum("cost.usage", "USD", None, price::dollars(amount(0))),
            Measure::ActiveTime => sum("active_time.total", "s", Some("cli"), seconds(amount(0))),
            Measure::Sessions(_) => sum("session.count", "", None, amount(0) as f64),
            Measure::Commits => sum("commit.count", "", None, amount(0) as f64),
            Measure::PullRequests => sum("pull_request.count", "", None, amount(0) as f64),
            Measure::EditDecisions { .. } => {
                sum("code_edit_tool.decision", "", None, amount(0) as f64)
            }
            Measure::ToolCalls { .. } => sum("tool.count", "", None, amount(0) as f64),
            Measure::CallDuration { .. } => {
                self.histogram("gen_ai.client.inference.duration", key, point)
            }
            Measure::FirstToken { .. } => {
                self.histogram("gen_ai.client.inference.time_to_first_chunk", key, point)
            }
        }
    }

    fn sum(
        &mut self,
        metric: Metric,
        key: &SeriesKey,
        point: &Point,
        kind: Option<&str>,
        value: f64,
    ) {
        self.point(metric, key, point, kind, |out| {
            out.double(field::VALUE, value)
        });
    }

    fn histogram(&mut self, name: &'static str, key: &SeriesKey, point: &Point) {
        let Some((&millis, buckets)) = point.amounts.split_first() else {
            return;
        };
        self.point(Metric::Histogram(name), key, point, None, |out| {
            out.fixed64(field::COUNT, buckets.iter().sum());
            out.double(field::TOTAL, seconds(millis));
            out.message(field::BUCKETS, |packed| {
                packed
                    .0
                    .extend(buckets.iter().flat_map(|count| count.to_le_bytes()))
            });
            out.bytes(
                field::BOUNDS,
                HISTOGRAM_BOUNDS_MS
                    .map(|bound| seconds(bound).to_le_bytes())
                    .as_flattened(),
            );
        });
    }

    fn point(
        &mut self,
        metric: Metric,
        key: &SeriesKey,
        point: &Point,
        kind: Option<&str>,
        value: impl FnOnce(&mut Writer),
    ) {
        self.by_metric.entry(metric).or_default().message(1, |out| {
            out.fixed64(field::START, point.start.nanos());
            out.fixed64(field::TIME, point.time.nanos());
            value(out);
            let list = if let Metric::Sum(..) = metric {
                field::ATTRIBUTES
            } else {
                field::HISTOGRAM_ATTRIBUTES
            };
            let mut attributes = Attributes::new(out, list);
            attributes.maybe("type", kind);
            own_labels(&mut attributes, &key.measure);
            attributes.maybe("session.id", key.session.as_ref());
            attributes.project(key.project.as_ref());
            self.envelope.sign(attributes);
        });
    }
}

fn own_labels(attributes: &mut Attributes<'_>, measure: &Measure) {
    match measure {
        Measure::Usage(labels) | Measure::Cost(labels) => {
            attributes.put("model", &labels.model);
            attributes.put("model_alias", &labels.alias);
            attributes.put("usage_scope", &labels.scope);
            attributes.put("query_source", &labels.query_source);
            attributes.maybe("agent_id", labels.agent.as_ref());
            attributes.maybe("agent.name", labels.agent_name.as_ref());
        }
        Measure::CallDuration { model } | Measure::FirstToken { model } => {
            attributes.put("gen_ai.operation.name", "chat");
            attributes.put("gen_ai.provider.name", provider(model));
            attributes.put("gen_ai.request.model", model);
        }
        Measure::Sessions(start) => attributes.put("start_type", <&str>::from(start)),
        Measure::Lines { model } => attributes.maybe("model", model.as_ref()),
        Measure::EditDecisions {
            tool,
            language,
            accepted,
            source,
            model,
        } => {
            attributes.put("tool_name", tool);
            attributes.put("language", language);
            attributes.put("decision", decision(*accepted));
            attributes.put("source", <&str>::from(source));
            attributes.maybe("model", model.as_ref());
        }
        Measure::ToolCalls { tool, outcome } => {
            attributes.put("tool_name", tool);
            attributes.put("outcome", <&str>::from(outcome));
        }
        Measure::ActiveTime | Measure::Commits | Measure::PullRequests => {}
    }
}
