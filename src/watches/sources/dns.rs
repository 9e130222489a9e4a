//! A name's DNS records of one type, each on a line.

use std::{
    fmt,
    net::IpAddr,
    str::FromStr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use hickory_resolver::proto::rr::RecordType;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{Answer, Kind, NoAnswer, Request, Traits};
use crate::{web, web::Target};

const DEADLINE: Duration = Duration::from_secs(10);
const PORT: u16 = 53;
const TYPES: [&str; 11] =
    ["A", "AAAA", "CAA", "CNAME", "HTTPS", "MX", "NS", "PTR", "SOA", "SRV", "TXT"];
const FORMS: &str = "write dns:example.org?type=MX, or dns://SERVER/NAME?type=A to ask one server";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    /// An IP address stands for its reverse name.
    name: String,
    /// One of [`TYPES`].
    kind: String,
    /// Its host and port. With none, the system's servers are asked.
    server: Option<(String, u16)>,
}

impl FromStr for Lookup {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let no_name = || format!("`{text}` names nothing to look up; {FORMS}");
        let url = Url::parse(text).with_context(no_name)?;
        let name = url.path().trim_matches(['/', '.']);
        let address = name.parse::<IpAddr>().ok().map(|it| it.to_string());
        let mut kind = if address.is_some() { "PTR" } else { "A" }.to_owned();
        let name = address.or_else(|| Some(Host::parse(name).ok()?.to_string()));
        for (at, (key, value)) in url.query_pairs().enumerate() {
            ensure!(at == 0 && key.eq_ignore_ascii_case("type"), "`{key}` has no effect; {FORMS}");
            kind = value.to_uppercase();
        }
        ensure!(TYPES.contains(&&*kind), "`{kind}` is not one of {}; {FORMS}", TYPES.join(", "));
        let host = url.host_str().filter(|host| !host.is_empty());
        let server =
            host.map(|it| (it.trim_matches(['[', ']']).to_owned(), url.port().unwrap_or(PORT)));
        Ok(Self { name: name.with_context(no_name)?, kind, server })
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = match &self.server {
            Some((host, PORT)) => format!("//{}/", Target::new(host, PORT).host),
            Some((host, port)) => format!("//{}:{port}/", Target::new(host, *port).host),
            None => String::new(),
        };
        write!(f, "dns:{server}{}?type={}", self.name, self.kind)
    }
}

impl Lookup {
    fn server(&self) -> Option<(&str, u16)> {
        self.server.as_ref().map(|(host, port)| (host.as_str(), *port))
    }
}

#[async_trait]
impl Kind for Lookup {
    fn traits(&self) -> Traits<'_> {
        let (host, port) = self.server().unwrap_or((&self.name, PORT));
        let target = Some(Target::new(host, port));
        Traits { target, is_markup: false, ..Traits::of_document("a DNS name") }
    }

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        let reach = request.reach().await?;
        let kind = RecordType::from_str(&self.kind).map_err(|why| NoAnswer::Fault(why.into()))?;
        let began = Instant::now();
        let deadline = request.timeout(DEADLINE);
        let records = web::records(&self.name, kind, self.server(), &reach, deadline).await?;
        Ok(Answer::new(began.elapsed(), Ok(request.text(records.join("\n")))))
    }
}
