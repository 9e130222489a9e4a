//! A TCP port, which is up if it accepts a connection.

use std::{fmt, net::IpAddr, str::FromStr, time::Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{Answer, Cost, Kind, NoAnswer, Request, Traits};
use crate::{watches::conditions::Rule, web::Target};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    /// An IPv6 address has no brackets here.
    host: String,
    port: u16,
}

impl FromStr for Port {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let url = Url::parse(text).ok()?;
            let host = url.host_str()?.trim_matches(['[', ']']).to_owned();
            Some(Self { host, port: url.port()? })
        };
        read().with_context(|| {
            format!("`{text}` needs a host and a port, as in tcp://example.org:22")
        })
    }
}

impl Port {
    fn host(&self) -> Host {
        match self.host.parse() {
            Ok(IpAddr::V4(address)) => Host::Ipv4(address),
            Ok(IpAddr::V6(address)) => Host::Ipv6(address),
            Err(_) => Host::Domain(self.host.clone()),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tcp://{}:{}", self.host(), self.port)
    }
}

#[async_trait]
impl Kind for Port {
    fn traits(&self) -> Traits<'_> {
        Traits {
            noun: "a TCP port",
            target: Some(Target { host: self.host(), port: self.port }),
            has_content: false,
            cost: Cost::Request,
            default_rule: Rule::Down,
            link: None,
            command: None,
            hook: None,
        }
    }

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        let reach = request.reach().await?;
        let began = Instant::now();
        request.app.web.tcp_connect(&self.host, self.port, &reach).await?;
        Ok(Answer::new(began.elapsed(), Ok(request.nothing_new())))
    }
}
