//! Which hosts an owner has to `/allow` before imported watches can reach them.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use crate::{
    config::HostRule,
    import::Translation,
    web::{NO_PORT, Target},
};

/// For all lookups together.
const DEADLINE: Duration = Duration::from_secs(10);
const LOOKUPS_AT_ONCE: usize = 32;

#[derive(Default)]
pub struct Needs {
    /// What follows each `/allow`.
    pub rules: BTreeSet<String>,
    /// Names that could not be looked up, and so may be private.
    pub unknown: BTreeSet<String>,
}

pub async fn needed(found: &Translation, allowed: &[HostRule]) -> Needs {
    let targets = found.carried().flat_map(|it| &it.watches).filter_map(|it| it.target());
    let targets: std::collections::HashSet<Target> = targets.collect();
    let end = Instant::now() + DEADLINE;
    let lookups = stream::iter(&targets).map(async |it| (it, addresses(it, end).await));
    let mut needs = Needs::default();
    let mut closed = Vec::new();
    for (target, addresses) in lookups.buffered(LOOKUPS_AT_ONCE).collect::<Vec<_>>().await {
        let name = target.host.to_string();
        let is_open = |at: &IpAddr| allowed.iter().any(|it| it.covers(&name, *at, target.port));
        let is_private = |at: &IpAddr| Target::new(&at.to_string(), NO_PORT).is_local();
        match addresses {
            Some(all) if all.iter().any(is_private) && !all.iter().any(is_open) => {
                closed.push(target);
            }
            Some(_) => {}
            // With no address, only a rule for its name can cover it.
            None if is_open(&IpAddr::from([0, 0, 0, 0])) => {}
            None if target.is_local() => closed.push(target),
            None => drop(needs.unknown.insert(name)),
        }
    }
    for Target { host, port } in &closed {
        let is_pinged = closed.iter().any(|it| it.host == *host && it.port == NO_PORT);
        needs.rules.insert(if is_pinged { host.to_string() } else { format!("{host}:{port}") });
    }
    // `/allow` also accepts the certificate that a host has.
    let distrusted =
        found.carried().filter(|it| it.ignores_certificates).flat_map(|it| &it.watches);
    let distrusted = distrusted.filter_map(|it| it.target());
    needs.rules.extend(distrusted.map(|it| format!("{}:{}", it.host, it.port)));
    needs
}

async fn addresses(target: &Target, end: Instant) -> Option<Vec<IpAddr>> {
    let lookup = tokio::net::lookup_host(format!("{}:{}", target.host, target.port));
    Some(timeout_at(end, lookup).await.ok()?.ok()?.map(|it| it.ip()).collect())
}
