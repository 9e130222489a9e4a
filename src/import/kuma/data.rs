//! Kuma's monitors, from its tables or from the export of version 1.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    import::lenient::{Flag, Number, Text, typed},
    store::kuma::{Fields, Tables},
};

pub struct Data {
    pub(super) rows: Vec<Row>,
    pub(super) notifications: usize,
    pub(super) maintenance_windows: usize,
    pub(super) status_pages: usize,
}

pub(super) struct Row {
    /// These two are known even of a damaged monitor.
    pub id: String,
    pub name: Text,
    pub monitor: Result<Monitor>,
}

/// A column that a release lacks has its default.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Monitor {
    #[serde(rename = "type")]
    pub kind: Text,
    pub description: Text,
    pub active: Option<Flag>,
    pub parent: Text,
    pub tags: Vec<Tag>,
    pub interval: Option<Number>,
    pub retry_interval: Number,
    pub resend_interval: Number,
    pub maxretries: Number,
    pub timeout: Number,
    pub upside_down: Flag,
    pub url: Text,
    pub method: Text,
    pub headers: Text,
    pub body: Text,
    pub http_body_encoding: Text,
    #[serde(alias = "accepted_statuscodes")]
    pub accepted_statuscodes_json: Text,
    pub maxredirects: Option<Number>,
    pub ignore_tls: Flag,
    pub expiry_notification: Flag,
    pub domain_expiry_notification: Flag,
    pub proxy_id: Text,
    pub remote_browser: Text,
    pub cache_bust: Flag,
    pub ip_family: Text,
    pub auth_method: Text,
    pub basic_auth_user: Text,
    pub basic_auth_pass: Text,
    pub bearer_token: Text,
    pub keyword: Text,
    pub invert_keyword: Flag,
    pub json_path: Text,
    pub json_path_operator: Text,
    pub expected_value: Text,
    pub retry_only_on_status_code_failure: Flag,
    pub hostname: Text,
    pub port: Text,
    pub smtp_security: Text,
    pub expected_tls_alert: Text,
    pub packet_size: Number,
    pub dns_resolve_type: Text,
    pub dns_resolve_server: Text,
    pub conditions: Text,
    pub push_token: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tag {
    pub name: Text,
    pub value: Text,
}

impl Data {
    pub fn of_tables(tables: Tables) -> Self {
        let names: HashMap<_, _> =
            tables.tags.iter().map(|tag| (text_in(tag, "id"), text_in(tag, "name"))).collect();
        let mut tags: HashMap<String, Vec<Value>> = HashMap::new();
        for link in &tables.monitor_tags {
            let Some(name) = names.get(&text_in(link, "tag_id")) else { continue };
            let tag = serde_json::json!({ "name": name, "value": text_in(link, "value") });
            tags.entry(text_in(link, "monitor_id")).or_default().push(tag);
        }
        let with_tags = |mut fields: Fields| {
            fields.insert("tags".to_owned(), tags.remove(&text_in(&fields, "id")).into());
            Row::of(fields)
        };
        Self {
            rows: tables.monitors.into_iter().map(with_tags).collect(),
            notifications: tables.notifications,
            maintenance_windows: tables.maintenance_windows,
            status_pages: tables.status_pages,
        }
    }

    pub fn of_export(mut export: Value) -> Result<Self> {
        let monitors = match export.get_mut("monitorList").map(Value::take) {
            Some(Value::Array(all)) => all,
            Some(Value::Object(by_id)) => by_id.into_values().collect(),
            _ => bail!("it has no monitorList"),
        };
        let row = |monitor| match monitor {
            Value::Object(fields) => {
                Row::of(fields.into_iter().map(|(key, value)| (snake_case(&key), value)).collect())
            }
            other => Row { id: String::new(), name: Text::default(), monitor: typed(other) },
        };
        Ok(Self {
            rows: monitors.into_iter().map(row).collect(),
            notifications: export["notificationList"].as_array().map_or(0, Vec::len),
            maintenance_windows: 0,
            status_pages: 0,
        })
    }
}

impl Row {
    fn of(mut fields: Fields) -> Self {
        // Before there was a choice of methods, a user meant basic authentication.
        if !text_in(&fields, "basic_auth_user").is_empty() {
            fields.entry("auth_method").or_insert("basic".into());
        }
        let (id, name) = (text_in(&fields, "id"), Text(text_in(&fields, "name")));
        Self { id, name, monitor: typed(fields.into()) }
    }
}

fn text_in(fields: &Fields, name: &str) -> String {
    fields.get(name).map(crate::jobs::keys::as_text).unwrap_or_default()
}

fn snake_case(name: &str) -> String {
    let with_gap = |c: char| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase());
    name.chars().flat_map(with_gap).collect()
}
