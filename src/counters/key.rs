//! What tells one series from another.

use strum::{Display, EnumString, IntoStaticStr};

use crate::model::{
    CostSource, DecisionSource, ErrorKind, Fingerprint, Millis, Name, ProjectId, Served,
    SessionStart, ToolOutcome,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Temporality {
    #[default]
    Cumulative,
    #[strum(to_string = "delta", serialize = "lowmemory")]
    Delta,
}

/// A destination's settings, as far as they make its series.
#[derive(Clone, Copy, Debug, Default)]
pub struct Labelling {
    pub session_ids: bool,
    pub project: bool,
    /// Of the labels that all its series share.
    pub shared: Fingerprint,
    pub temporality: Temporality,
}

/// Under other shared labels or another temporality a series is another one, with a total of its
/// own. So a setting that is changed and changed back counts nothing twice.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SeriesKey {
    pub measure: Measure,
    pub session: Option<Name>,
    pub project: Option<ProjectId>,
    pub shared: Fingerprint,
    pub temporality: Temporality,
    /// For a series that only repeats another's delta, which ended at this time.
    pub repeat_of: Option<Millis>,
}

impl SeriesKey {
    /// It is stored, so it must stay the same in every release.
    pub fn id(&self) -> Fingerprint {
        let mut id = self
            .shared
            .and(<&str>::from(self.temporality))
            .and(<&str>::from(&self.measure));
        self.measure
            .labels(|key, value| id = id.and(key).and(value));
        id.and(self.session.as_deref().unwrap_or_default())
            .and_number(self.project.map_or(0, |project| project.0))
            .and_number(self.repeat_of.map_or(0, Millis::get))
    }

    /// The series that takes this one's place under `labelling`.
    pub fn under(&self, labelling: Labelling) -> Self {
        let mut key = Self {
            project: self.project.filter(|_| labelling.project),
            shared: labelling.shared,
            temporality: labelling.temporality,
            ..self.clone()
        };
        if !labelling.session_ids {
            key.session = None;
            if let Measure::Usage(labels) | Measure::Cost(labels) = &mut key.measure {
                labels.agent = None;
            }
        }
        key
    }

    /// False if it has a label that is no longer to be sent.
    pub fn fits(&self, labelling: Labelling) -> bool {
        (labelling.session_ids || self.session.is_none())
            && (labelling.project || self.project.is_none())
    }
}

/// The variants' names are part of a series' id.
#[derive(Clone, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
pub enum Measure {
    /// Input, output, cache read and cache creation tokens, then calls.
    Usage(CallLabels),
    /// Billionths of a dollar.
    Cost(CallLabels),
    /// Of a model. A histogram: the sum in milliseconds, then the count in each bucket.
    CallDuration(Served),
    /// A histogram, likewise.
    FirstToken(Served),
    Sessions(SessionStart),
    /// Milliseconds.
    ActiveTime,
    /// By a model. Added, then removed.
    Lines(Option<Name>),
    Commits,
    PullRequests,
    EditDecisions(EditLabels),
    ToolCalls(ToolLabels),
    Errors(ErrorKind),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallLabels {
    pub model: Name,
    pub alias: Name,
    pub scope: Name,
    pub agent: Option<Name>,
    pub agent_name: Option<Name>,
    pub query_source: Name,
    /// Only ever of a cost.
    pub is_stand_in: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EditLabels {
    pub tool: Name,
    pub language: Name,
    pub accepted: bool,
    pub source: DecisionSource,
    pub model: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ToolLabels {
    pub tool: Name,
    pub outcome: ToolOutcome,
}

impl Measure {
    /// How many data points it is sent as.
    pub fn points(&self) -> usize {
        match self {
            Self::Usage(_) => 5,
            Self::Lines(_) => 2,
            _ => 1,
        }
    }

    pub fn labels(&self, mut each: impl FnMut(&'static str, &str)) {
        let mut put =
            |key, value: Option<&str>| value.into_iter().for_each(|value| each(key, value));
        match self {
            Self::Usage(labels) | Self::Cost(labels) => {
                put("model", Some(&labels.model));
                put("model_alias", Some(&labels.alias));
                put("usage_scope", Some(&labels.scope));
                put("query_source", Some(&labels.query_source));
                put("agent_id", labels.agent.as_deref());
                put("agent.name", labels.agent_name.as_deref());
                let source = labels.is_stand_in.then_some(CostSource::StandIn);
                put("cost_source", source.map(Into::into));
            }
            Self::CallDuration(served) | Self::FirstToken(served) => {
                put("gen_ai.operation.name", Some("chat"));
                put("gen_ai.provider.name", Some(served.provider_name()));
                put("gen_ai.request.model", Some(&served.model));
            }
            Self::Sessions(start) => put("start_type", Some(start.into())),
            Self::Errors(kind) => put("error_kind", Some(kind.into())),
            Self::Lines(model) => put("model", model.as_deref()),
            Self::EditDecisions(labels) => {
                put("tool_name", Some(&labels.tool));
                put("language", Some(&labels.language));
                put(
                    "decision",
                    Some(crate::model::Decision::word(labels.accepted)),
                );
                put("source", Some(labels.source.into()));
                put("model", labels.model.as_deref());
            }
            Self::ToolCalls(labels) => {
                put("tool_name", Some(&labels.tool));
                put("outcome", Some(labels.outcome.into()));
            }
            Self::ActiveTime | Self::Commits | Self::PullRequests => {}
        }
    }
}
