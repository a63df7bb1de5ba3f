//! What surrounds the data of a request: its resource and its scope.

use std::collections::BTreeMap;

use opentelemetry::KeyValue;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::logs::v1::{ResourceLogs, ScopeLogs};
use opentelemetry_proto::tonic::metrics::v1::{ResourceMetrics, ScopeMetrics};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans};
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;

use super::body::{Field, Format, List, Message};
use crate::model::{Envelope, Naming, Signal};

/// Of each event's body and each counter's name.
pub fn prefix(envelope: &Envelope) -> &'static str {
    match envelope.naming {
        Naming::KimiCode => "kimi_code.",
        Naming::ClaudeCode => "claude_code.",
    }
}

#[derive(Debug)]
pub struct Frame {
    format: Format,
    /// What `resource` was made from.
    labels: BTreeMap<String, String>,
    resource: Resource,
}

impl Frame {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            labels: BTreeMap::new(),
            resource: Resource::default(),
        }
    }

    /// For the records, spans or metrics of a scope.
    pub fn list(&self, signal: Signal) -> List {
        let name = match signal {
            Signal::Logs => "logRecords",
            Signal::Metrics => "metrics",
            Signal::Traces => "spans",
        };
        List::new(self.format, Field(2, name))
    }

    /// How much [`Self::around`] can add.
    pub fn most_bytes(&mut self, signal: Signal, envelope: &Envelope) -> usize {
        // The lengths of the resource's and the scope's groups grow with what is in them.
        const LONGER_LENGTHS: usize = 2 * 4;
        self.around(signal, envelope, self.list(signal)).len() + LONGER_LENGTHS
    }

    /// A whole request.
    pub fn around(&mut self, signal: Signal, envelope: &Envelope, items: List) -> Vec<u8> {
        let resource = Some(self.resource(envelope));
        let scope = Some(InstrumentationScope {
            name: env!("CARGO_PKG_NAME").to_owned(),
            version: envelope.version.clone(),
            ..Default::default()
        });
        match signal {
            Signal::Logs => {
                let by_scope = ScopeLogs {
                    scope,
                    ..Default::default()
                };
                let by_resource = ResourceLogs {
                    resource,
                    ..Default::default()
                };
                nest(
                    items,
                    ("scopeLogs", &by_scope),
                    ("resourceLogs", &by_resource),
                )
                .inside(&ExportLogsServiceRequest::default())
            }
            Signal::Metrics => {
                let by_scope = ScopeMetrics {
                    scope,
                    ..Default::default()
                };
                let by_resource = ResourceMetrics {
                    resource,
                    ..Default::default()
                };
                nest(
                    items,
                    ("scopeMetrics", &by_scope),
                    ("resourceMetrics", &by_resource),
                )
                .inside(&ExportMetricsServiceRequest::default())
            }
            Signal::Traces => {
                let by_scope = ScopeSpans {
                    scope,
                    ..Default::default()
                };
                let by_resource = ResourceSpans {
                    resource,
                    ..Default::default()
                };
                nest(
                    items,
                    ("scopeSpans", &by_scope),
                    ("resourceSpans", &by_resource),
                )
                .inside(&ExportTraceServiceRequest::default())
            }
        }
    }

    fn resource(&mut self, envelope: &Envelope) -> Resource {
        if self.labels != envelope.resource {
            self.labels.clone_from(&envelope.resource);
            let labels = self.labels.clone().into_iter();
            let resource = opentelemetry_sdk::Resource::builder_empty()
                .with_attributes(labels.map(|(key, value)| KeyValue::new(key, value)))
                .build();
            let mut attributes = ResourceAttributesWithSchema::from(&resource).attributes.0;
            // The SDK keeps them in no order, and a repeat must be identical.
            attributes.sort_unstable_by(|a, b| a.key.cmp(&b.key));
            self.resource.attributes = attributes;
        }
        self.resource.clone()
    }
}

/// The three signals number these fields alike.
fn nest(
    items: List,
    (scopes, by_scope): (&'static str, &impl Message),
    (resources, by_resource): (&'static str, &impl Message),
) -> List {
    let mut scopes = items.another(Field(2, scopes));
    let mut resources = items.another(Field(1, resources));
    scopes.push_with(by_scope, items);
    resources.push_with(by_resource, scopes);
    resources
}
