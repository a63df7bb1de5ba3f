//! The real model behind an alias, when a call's own records do not name it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Context, Emitter};
use crate::kimi::homes::is_desktop_session;
use crate::kimi::wire::record::Profile;
use crate::model::{ModelSource, Name, subscription};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Models {
    /// The model last seen for each alias in this wire.
    earlier: BTreeMap<Name, Name>,
    /// The alias that turns use now.
    alias: Option<Name>,
    effort: Option<Name>,
}

impl Models {
    pub fn profile(&mut self, profile: Profile, out: &mut Emitter<'_>) {
        let effort = profile.thinking_effort.0.or(profile.thinking_level.0);
        self.effort = effort.or(self.effort.take());
        self.alias = profile.model_alias.0.or(self.alias.take());
        out.stamps.agent_name = profile.profile_name.0.or(out.stamps.agent_name.take());
    }

    pub fn learn(&mut self, alias: &Name, model: &Name) {
        self.earlier.insert(alias.clone(), model.clone());
    }

    pub fn use_alias(&mut self, alias: &Name) {
        self.alias = Some(alias.clone());
    }

    pub fn has_alias(&self) -> bool {
        self.alias.is_some()
    }

    pub fn effort(&self) -> Option<Name> {
        self.effort.clone()
    }

    pub fn likely(&self, alias: &str, context: Context<'_>) -> Option<(Name, ModelSource)> {
        let earlier = self
            .earlier
            .get(alias)
            .map(|model| (model.clone(), ModelSource::Earlier));
        earlier
            .or_else(|| Some((context.aliases.model(alias)?.clone(), ModelSource::Config)))
            .or_else(|| Some((named_by(alias, context)?, ModelSource::Alias)))
    }

    /// The model of the turn, for events that are not calls.
    pub fn current(&self, context: Context<'_>) -> Option<Name> {
        Some(self.likely(self.alias.as_ref()?, context)?.0)
    }
}

/// A login makes these aliases from the models' ids, and a logout deletes their entries.
fn named_by(alias: &str, context: Context<'_>) -> Option<Name> {
    let is_bare_id =
        || is_desktop_session(&context.origin.session) && subscription::is_model(alias);
    let id = alias
        .strip_prefix("kimi-code/")
        .or_else(|| is_bare_id().then_some(alias));
    id.filter(|id| !id.is_empty()).map(Name::new)
}
