//! A host, which is up if it answers an ICMP echo.

use std::{fmt, net::IpAddr, str::FromStr, time::Duration};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use url::Host;

use super::{Answer, Kind, NoAnswer, Request, Traits};
use crate::{
    web,
    web::{NO_PORT, Target},
};

const DEADLINE: Duration = Duration::from_secs(6);

/// An IPv6 address has no brackets here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ping(String);

impl FromStr for Ping {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let host = text.trim_matches('/');
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>().map(|it| it.to_string());
        let read = address.ok().or_else(|| Some(Host::parse(host).ok()?.to_string()));
        read.map(Self).with_context(|| {
            format!(
                "`{host}` is not a bare host; write ping://nas.lan, or tcp://nas.lan:22 for a port"
            )
        })
    }
}

impl fmt::Display for Ping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ping://{}", Target::new(&self.0, NO_PORT).host)
    }
}

#[async_trait]
impl Kind for Ping {
    fn traits(&self) -> Traits<'_> {
        Traits { target: Some(Target::new(&self.0, NO_PORT)), ..Traits::of("a ping") }
    }

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        let took = web::ping(&self.0, &request.reach().await?, request.timeout(DEADLINE)).await?;
        Ok(Answer::new(took, Ok(request.nothing_new())))
    }
}
