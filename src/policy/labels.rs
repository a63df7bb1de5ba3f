//! The labels that one destination gets.

use std::collections::BTreeMap;

use crate::model::{Envelope, Installation, Naming, Signal, hex};

/// The machine that we run on, as the semantic conventions spell it.
#[derive(Clone, Debug, Default)]
pub struct Host {
    pub name: String,
    pub os: &'static str,
    pub arch: &'static str,
}

#[derive(Clone, Debug, Default)]
pub struct Labels {
    pub naming: Naming,
    pub service_name: Option<String>,
    /// In place of the random one that each state has.
    pub user_id: Option<String>,
    pub user_email: Option<String>,
    pub organization_id: Option<String>,
    pub resource_attributes: BTreeMap<String, String>,
    pub projects: bool,
}

impl Labels {
    pub fn envelope(&self, signal: Signal, installation: &Installation, host: &Host) -> Envelope {
        let mut custom = self.resource_attributes.clone();
        let named = custom
            .remove("service.name")
            .filter(|name| !name.is_empty());
        let service = self.service_name.clone().or(named);
        let instance = match signal {
            Signal::Metrics => &installation.counter_instance_id,
            Signal::Logs | Signal::Traces => &installation.instance_id,
        };
        if let Some((named, id)) = custom.get_mut("user.id").zip(self.user_id.as_ref()) {
            named.clone_from(id);
        }
        let mut resource = pairs([
            ("service.name", service.or(Some(self.naming.to_string()))),
            (Envelope::INSTANCE, Some(hex(instance))),
            ("host.name", Some(host.name.clone())),
            ("host.arch", Some(host.arch.to_owned())),
            ("os.type", Some(host.os.to_owned())),
        ]);
        resource.extend(custom.clone());
        let user_id = self.user_id.as_ref().or(custom.get("user.id")).cloned();
        let identity = pairs([
            ("app.name", Some("kimi-code".to_owned())),
            ("user.id", user_id.or(Some(hex(&installation.user_id)))),
            ("user.email", self.user_email.clone()),
            ("organization.id", self.organization_id.clone()),
        ]);
        Envelope {
            schema: Envelope::SCHEMA,
            naming: self.naming,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            resource,
            identity,
            custom,
        }
    }
}

fn pairs<const N: usize>(pairs: [(&str, Option<String>); N]) -> BTreeMap<String, String> {
    let given = pairs
        .into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?)));
    given.collect()
}
