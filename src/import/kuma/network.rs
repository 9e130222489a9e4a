//! Monitors of ports, pings and DNS.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{content, data::Monitor};
use crate::{
    import::{lenient::Text, plan::Plan},
    web::{NO_PORT, Target},
};

const USUAL_PACKET: f64 = 56.0;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    operator: Text,
    value: Text,
}

pub fn port(monitor: &Monitor, plan: &mut Plan) -> Result<()> {
    let port = monitor.port.given().context("it has no port")?;
    watch(monitor, format!("tcp://{}:{port}", host(monitor)?), plan)?;
    if monitor.expected_tls_alert.given().is_some_and(|it| it != "none") {
        plan.doubt("it checks only that the port is open, and not for the TLS alert");
    }
    if monitor.smtp_security.given().is_some_and(|it| it != "nostarttls") {
        plan.note("it checks only that the port is open, and not its certificate");
    }
    Ok(())
}

pub fn ping(monitor: &Monitor, plan: &mut Plan) -> Result<()> {
    watch(monitor, format!("ping://{}", host(monitor)?), plan)?;
    if let Some(size) = monitor.packet_size.positive().filter(|size| *size != USUAL_PACKET) {
        plan.note(format!("its packets have the usual size, and not {size} bytes"));
    }
    Ok(())
}

pub fn dns(monitor: &Monitor, plan: &mut Plan) -> Result<()> {
    let name = monitor.hostname.given().context("it has no hostname")?;
    let kind = monitor.dns_resolve_type.given().unwrap_or("A");
    let mut servers = monitor.dns_resolve_server.0.split([',', ' ']).filter(|it| !it.is_empty());
    let port = monitor.port.given().unwrap_or("53");
    let server = servers.next().map(|server| format!("//{}:{port}/", in_a_url(server)));
    watch(monitor, format!("dns:{}{name}?type={kind}", server.unwrap_or_default()), plan)?;
    if servers.next().is_some() {
        plan.note("it asks only the first of its servers");
    }
    let conditions =
        serde_json::from_str::<Vec<Condition>>(monitor.conditions.given().unwrap_or("[]"));
    match conditions.as_deref() {
        Ok([]) => {}
        Ok([Condition { operator, value }])
            if operator.0 == "equals" && value.given().is_some() =>
        {
            plan.set("expect", value.0.trim());
            if kind != "A" {
                plan.note(format!(
                    "a record that has \"{}\" as a part of a longer name or text passes too",
                    value.0
                ));
            }
        }
        Ok([Condition { operator, value }])
            if operator.0 == "contains" && value.given().is_some() =>
        {
            plan.rule("lacks", value.0.trim());
            plan.note("it compares in any case");
            content::is_not_about_outages(monitor, plan);
        }
        _ => plan.doubt(
            "its conditions are left out, so it checks only that there is a record; `expect` can \
             name one",
        ),
    }
    Ok(())
}

/// Advice for a kind of monitor that Lapwing lacks.
pub fn port_instead(monitor: &Monitor) -> String {
    let speaks_tcp =
        matches!(monitor.kind.given(), Some("mqtt" | "smtp")) && !monitor.upside_down.0;
    match (host(monitor), monitor.port.given()) {
        (Ok(host), Some(port)) if speaks_tcp && !host.contains(['/', '@']) => {
            format!("; /watch tcp://{host}:{port} tells when its port closes")
        }
        _ => String::new(),
    }
}

fn watch(monitor: &Monitor, source: String, plan: &mut Plan) -> Result<()> {
    ensure!(
        !monitor.upside_down.0,
        "it is upside down, and no rule alerts on an answer; /watch {source} when down tells of both \
         changes, but calls the silence down"
    );
    plan.set("url", source);
    Ok(())
}

fn host(monitor: &Monitor) -> Result<String> {
    monitor.hostname.given().map(in_a_url).context("it has no hostname")
}

fn in_a_url(host: &str) -> String {
    Target::new(host.trim_matches(['[', ']']), NO_PORT).host.to_string()
}
