//! The kinds of value that settings take, each checked as it is read.

use std::{
    collections::BTreeMap,
    fmt,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    str::FromStr,
};

use anyhow::{Result, anyhow};
use ipnet::IpNet;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, de::Error};
use url::Url;

use crate::time::{self, Millis, Zone};

fn parsed<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: impl FnOnce(&str) -> Result<T>,
) -> Result<T, D::Error> {
    parse(String::deserialize(deserializer)?.trim()).map_err(D::Error::custom)
}

pub fn zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Zone>, D::Error> {
    parsed(deserializer, str::parse).map(Some)
}

pub fn socket<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SocketAddr>, D::Error> {
    parsed(deserializer, |text| {
        let address = text.replacen("localhost", "127.0.0.1", 1).parse();
        address
            .map(Some)
            .map_err(|_| anyhow!("write an address and a port, such as 127.0.0.1:8787"))
    })
}

/// A length of time, written `30s` or `5m`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Length(pub Millis);

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parsed(deserializer, time::parse_duration).map(Self)
    }
}

/// An absolute path, in which `~` is the user's home folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Folder(pub PathBuf);

impl<'de> Deserialize<'de> for Folder {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parsed(deserializer, |text| {
            let path = PathBuf::from(text);
            let at_home = || Some(std::env::home_dir()?.join(path.strip_prefix("~").ok()?));
            let path = Some(at_home().unwrap_or(path)).filter(|path| path.is_absolute());
            path.map(Self).ok_or_else(|| anyhow!("`{text}` must start with / or ~/"))
        })
    }
}

/// Request headers. Their values count as secrets, except for those that never are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Headers(pub HeaderMap);

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let header = |(name, value): (String, String)| {
            let parsed =
                name.parse::<HeaderName>().ok().zip(value.trim().parse::<HeaderValue>().ok());
            let (name, mut parsed) = parsed.ok_or_else(|| {
                D::Error::custom(format!("`{name}` or its value has characters that no header has"))
            })?;
            if !["accept", "content-", "user-agent"].iter().any(|it| name.as_str().starts_with(it))
            {
                parsed.set_sensitive(super::Secret::new(&value).is_some());
            }
            Ok((name, parsed))
        };
        BTreeMap::deserialize(deserializer)?
            .into_iter()
            .map(header)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

/// Ids of people or groups, as numbers or strings.
#[derive(Debug, Default)]
pub struct Ids(pub Vec<i64>);

impl<'de> Deserialize<'de> for Ids {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = |value: &toml::Value| {
            let id = value.as_integer().or_else(|| value.as_str()?.trim().parse().ok());
            id.ok_or_else(|| {
                D::Error::custom(format!(
                    "{value} is not an id; use the number, which the log shows when that person \
                     writes to the bot"
                ))
            })
        };
        match toml::Value::deserialize(deserializer)? {
            toml::Value::Array(values) => values.iter().map(id).collect::<Result<_, _>>().map(Self),
            value => Ok(Self(vec![id(&value)?])),
        }
    }
}

/// The base of an HTTP API.
#[derive(Clone, Debug, PartialEq)]
pub struct WebUrl(pub Url);

impl WebUrl {
    /// This address followed by `path`, which has no leading slash.
    pub fn join(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        url
    }

    pub fn builtin(address: &'static str) -> Self {
        address.parse().expect("built-in addresses are valid")
    }
}

impl FromStr for WebUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or_else(|| anyhow!("`{text}` must start with http:// or https://"))
    }
}

impl<'de> Deserialize<'de> for WebUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parsed(deserializer, str::parse)
    }
}

/// A PostgreSQL server's address.
#[derive(Clone, Debug, PartialEq)]
pub struct Database(pub Url);

impl FromStr for Database {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let url =
            Url::parse(text).ok().filter(|url| matches!(url.scheme(), "postgres" | "postgresql"));
        let url = url.ok_or_else(|| {
            anyhow!("write postgres://USER:PASSWORD@HOST/NAME, or leave it out for SQLite")
        })?;
        url.password().and_then(super::Secret::new);
        Ok(Self(url))
    }
}

impl fmt::Display for Database {
    /// Without the password, wherever in the address that is.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PostgreSQL at {}{}", self.0.host_str().unwrap_or("localhost"), self.0.path())
    }
}

impl<'de> Deserialize<'de> for Database {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parsed(deserializer, str::parse)
    }
}

/// An HTTP or SOCKS proxy.
#[derive(Clone, Debug, PartialEq)]
pub struct Proxy(pub Url);

impl FromStr for Proxy {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let scheme = scheme.to_lowercase();
        let scheme = match scheme.as_str() {
            // The proxy looks names up, since those who need one often cannot trust their own DNS.
            // Plain `socks` is how GNOME writes it.
            "socks" | "socks5" => "socks5h",
            other => other,
        };
        let url = Url::parse(&format!("{scheme}://{rest}")).ok().filter(|url| {
            url.has_host() && ["http", "https", "socks5h", "socks4", "socks4a"].contains(&scheme)
        });
        let url = url.ok_or_else(|| anyhow!("write http://HOST:PORT or socks5://HOST:PORT"))?;
        // Reading it as a secret keeps it out of errors and logs.
        url.password().and_then(super::Secret::new);
        Ok(Self(url))
    }
}

impl<'de> Deserialize<'de> for Proxy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parsed(deserializer, str::parse)
    }
}

/// A host name, an address or a network, with an optional port.
#[derive(Clone, Debug, PartialEq)]
pub struct HostRule {
    host: Host,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
enum Host {
    Name(String),
    Network(IpNet),
}

impl HostRule {
    /// Where to ask this host for its certificate. A network has no one address.
    pub fn https_url(&self) -> Option<Url> {
        let written = self.to_string();
        format!("https://{written}").parse().ok().filter(|_| !written.contains('/'))
    }

    /// Whether the rule covers `name`, which resolved to `address`, on `port`.
    pub fn covers(&self, name: &str, address: IpAddr, port: u16) -> bool {
        self.port.is_none_or(|only| only == port)
            && match &self.host {
                Host::Name(only) => only.eq_ignore_ascii_case(name.trim_end_matches('.')),
                Host::Network(network) => network.contains(&address.to_canonical()),
            }
    }
}

impl FromStr for HostRule {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Ok(network) = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self { host: Host::Network(network), port: None });
        }
        let parse = || {
            let authority = text.split_once("://").map_or(text, |(_, rest)| rest);
            // Under an unknown scheme no port counts as the default, so `:80` is kept.
            let url = Url::parse(&format!("host://{authority}")).ok()?;
            let host = match url::Host::parse(url.host_str()?).ok()? {
                url::Host::Domain(name) if name.contains('*') => return None,
                url::Host::Domain(name) => Host::Name(name),
                url::Host::Ipv4(address) => Host::Network(IpAddr::from(address).into()),
                url::Host::Ipv6(address) => Host::Network(IpAddr::from(address).into()),
            };
            let bare = text.contains("://") || matches!(url.path(), "" | "/");
            bare.then_some(Self { host, port: url.port() })
        };
        parse().ok_or_else(|| {
            anyhow!("`{text}` is not a host; write nas.lan, 127.0.0.1:8080 or 192.168.1.0/24")
        })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Name(name) => f.write_str(name),
            Host::Network(many) if many.prefix_len() < many.max_prefix_len() => many.fmt(f),
            Host::Network(IpNet::V4(one)) => one.addr().fmt(f),
            Host::Network(IpNet::V6(one)) => write!(f, "[{}]", one.addr()),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl<'de> Deserialize<'de> for HostRule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parsed(deserializer, str::parse)
    }
}
