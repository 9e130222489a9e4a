//! A TCP port, which is up if it accepts a connection.

use std::{
    fmt,
    str::FromStr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Answer, Kind, NoAnswer, Request, Traits};
use crate::{web, web::Target};

const DEADLINE: Duration = Duration::from_secs(10);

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

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tcp://{}:{}", Target::new(&self.host, self.port).host, self.port)
    }
}

#[async_trait]
impl Kind for Port {
    fn traits(&self) -> Traits<'_> {
        Traits { target: Some(Target::new(&self.host, self.port)), ..Traits::of("a TCP port") }
    }

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        let reach = request.reach().await?;
        let began = Instant::now();
        web::connect(&self.host, self.port, &reach, request.timeout(DEADLINE)).await?;
        Ok(Answer::new(began.elapsed(), Ok(request.nothing_new())))
    }
}
