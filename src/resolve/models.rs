//! The real model behind an alias, when a call's own records do not name it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Fold;
use crate::event::ModelSource;
use crate::name::Name;
use crate::wire::record::Profile;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Models {
    /// The model last seen for each alias in this wire.
    pub earlier: BTreeMap<Name, Name>,
    /// The alias that turns use now.
    pub alias: Option<Name>,
    pub effort: Option<Name>,
}

impl Fold<'_> {
    pub(super) fn profile(&mut self, profile: Profile) {
        let state = &mut *self.state;
        state.agent_name = profile.profile_name.0.or(state.agent_name.take());
        state.models.alias = profile.model_alias.0.or(state.models.alias.take());
        state.models.effort = profile
            .thinking_effort
            .0
            .or(profile.thinking_level.0)
            .or(state.models.effort.take());
    }

    pub(super) fn likely_model(&self, alias: &str) -> Option<(Name, ModelSource)> {
        let earlier = self
            .state
            .models
            .earlier
            .get(alias)
            .map(|model| (model.clone(), ModelSource::Earlier));
        earlier.or_else(|| {
            Some((
                self.context.aliases.model(alias)?.clone(),
                ModelSource::Config,
            ))
        })
    }

    /// The model of the turn, for events that are not calls.
    pub(super) fn current_model(&self) -> Option<Name> {
        Some(self.likely_model(self.state.models.alias.as_ref()?)?.0)
    }
}
