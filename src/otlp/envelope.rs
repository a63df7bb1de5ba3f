//! All that surrounds an event when it is sent: the resource, the scope and the shared attributes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::attributes::Attributes;
use super::protobuf::Writer;
use crate::event::{Detail, Event, Origin, Uid};
use crate::journal::Installation;
use crate::platform;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Naming {
    #[default]
    KimiCode,
    ClaudeCode,
}

/// The user's choices for an [`Envelope`].
#[derive(Clone, Debug, Default)]
pub struct Labels {
    pub naming: Naming,
    pub service_name: Option<String>,
    pub user_email: Option<String>,
    pub organization_id: Option<String>,
    pub resource_attributes: BTreeMap<String, String>,
}

/// Stored in the journal, so any change to it is a new state format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Envelope {
    naming: Naming,
    version: String,
    resource: BTreeMap<String, String>,
    identity: BTreeMap<String, String>,
    custom: BTreeMap<String, String>,
    project_labels: bool,
}

impl Envelope {
    pub fn new(labels: &Labels, project_labels: bool, installation: &Installation) -> Self {
        let pairs = |pairs: &[(&str, Option<&str>)]| -> BTreeMap<String, String> {
            pairs
                .iter()
                .filter_map(|&(key, value)| Some((key.to_owned(), value?.to_owned())))
                .collect()
        };
        let mut custom = labels.resource_attributes.clone();
        let named = custom.remove("service.name");
        let service = labels
            .service_name
            .clone()
            .or(named)
            .unwrap_or_else(|| labels.naming.to_string());
        let (os, arch) = platform::os_and_arch();
        let mut resource = pairs(&[
            ("service.name", Some(&service)),
            (
                "service.instance.id",
                Some(&Uid(installation.instance_id).to_string()),
            ),
            ("host.name", Some(&platform::host_name())),
            ("host.arch", Some(arch)),
            ("os.type", Some(os)),
        ]);
        resource.extend(custom.clone());
        let random_id: String = installation
            .user_id
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let identity = pairs(&[
            ("app.name", Some("kimi-code")),
            ("user.id", Some(custom.get("user.id").unwrap_or(&random_id))),
            ("user.email", labels.user_email.as_deref()),
            ("organization.id", labels.organization_id.as_deref()),
        ]);
        let version = env!("CARGO_PKG_VERSION").to_owned();
        Self {
            naming: labels.naming,
            version,
            resource,
            identity,
            custom,
            project_labels,
        }
    }

    /// Of each event's body and each metric's name.
    pub(super) fn prefix(&self) -> &'static str {
        match self.naming {
            Naming::KimiCode => "kimi_code.",
            Naming::ClaudeCode => "claude_code.",
        }
    }

    /// A whole request. The three signals number these fields alike; `items` writes field 2 of the scope.
    pub(super) fn wrap(&self, items: impl FnOnce(&mut Writer)) -> Vec<u8> {
        let mut request = Writer::default();
        request.message(1, |group| {
            group.message(1, |resource| {
                let mut attributes = Attributes::new(resource, 1);
                self.resource
                    .iter()
                    .for_each(|(key, value)| attributes.put(key, value.as_str()));
            });
            group.message(2, |scoped| {
                scoped.message(1, |scope| {
                    scope.bytes(1, platform::APP);
                    scope.bytes(2, &self.version);
                });
                items(scoped);
            });
        });
        request.0
    }

    /// Ends the attributes of any record, span or point.
    pub(super) fn sign(&self, mut attributes: Attributes<'_>) {
        self.identity
            .iter()
            .for_each(|(key, value)| attributes.put(key, value.as_str()));
        self.custom
            .iter()
            .for_each(|(key, value)| attributes.put_if_new(key, value));
    }

    /// Ends the attributes of a record or span, with whose it is.
    pub(super) fn sign_event(
        &self,
        mut attributes: Attributes<'_>,
        origin: &Origin,
        event: &Event,
    ) {
        attributes.put("session.id", &origin.session);
        if let Detail::Subagent(run) = &event.detail {
            // As in Claude Code, this event is filed under the subagent that it is about.
            attributes.put("agent_id", &run.agent);
            attributes.maybe("agent.name", run.kind.as_ref());
            attributes.put("parent_agent_id", &origin.agent);
        } else {
            attributes.put("agent_id", &origin.agent);
            attributes.maybe("agent.name", event.agent_name.as_ref());
        }
        attributes.maybe(
            "prompt.id",
            event.turn.as_ref().and_then(|turn| turn.prompt_id.as_ref()),
        );
        attributes.project(origin.project.as_ref().filter(|_| self.project_labels));
        self.sign(attributes);
    }
}
