//! The host and port that a connection goes to.

use std::net::IpAddr;

use url::{Host, Url};

use super::{
    address::is_local_host,
    guard::{is_private, tokens_for_host},
};
use crate::config::Config;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    /// An IPv6 address has no brackets here.
    pub fn new(host: &str, port: u16) -> Self {
        let host = match host.parse() {
            Ok(IpAddr::V4(address)) => Host::Ipv4(address),
            Ok(IpAddr::V6(address)) => Host::Ipv6(address),
            Err(_) => Host::Domain(host.to_owned()),
        };
        Self { host, port }
    }

    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { host: url.host()?.to_owned(), port: url.port_or_known_default()? })
    }

    /// Whether its name alone shows that it is on this network.
    pub fn is_local(&self) -> bool {
        is_local_host(&self.host)
    }

    /// Whether an owner's reach makes a difference to it: it is private, or the config has tokens
    /// for it.
    pub async fn is_privileged(&self, config: &Config) -> bool {
        let host = self.host.to_string();
        tokens_for_host(config, &host, self.port).is_some() || is_private(&host).await
    }
}
