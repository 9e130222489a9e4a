//! Settings: their names, their defaults, and where they are read from.

mod channel;
mod draft;
mod environment;
mod home;
mod load;
mod model;
mod search;
mod secret;
mod values;
mod variables;
mod web;

use std::{collections::BTreeMap, net::SocketAddr};

pub use channel::Channel;
pub use draft::Draft;
pub use environment::{Environment, read_text};
pub use home::{Home, LockMode};
pub use model::{Api, Endpoint, Provider, Purpose, Service};
pub use search::{Search, SearchProvider};
pub use secret::{Secret, conceal, redact};
use serde::Deserialize;
pub use values::{Database, Folder, Headers, HostRule, Ids, Length, Proxy, WebUrl};
pub use variables::Variables;
pub use web::{USER_AGENT, Web};

use crate::{
    domain::{Chat, Origin, Platform},
    time::{SECOND, Zone},
};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "values::zone")]
    timezone: Option<Zone>,
    pub database: Option<Database>,
    pub proxy: Option<Proxy>,
    model: Option<model::Section>,
    /// The main model and then the others, as `[model]` and the environment resolve.
    #[serde(skip)]
    pub models: Vec<Endpoint>,
    /// Hosts that the `NO_PROXY` variable exempts.
    #[serde(skip)]
    pub no_proxy: String,
    pub telegram: Channel,
    pub discord: Channel,
    pub search: Search,
    pub web: Web,
    pub browser: Browser,
    pub tools: Tools,
    pub workspace: Workspaces,
    pub exec: Exec,
    pub skills: Skills,
    pub schedule: Schedules,
    pub budget: Budget,
    pub mcp: BTreeMap<String, McpServer>,
    pub http: Http,
    pub voice: Option<Service>,
    pub embeddings: Option<Service>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Browser {
    /// A path, or a name on the `PATH`.
    pub program: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    /// Names of tools or of groups.
    pub disable: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workspaces {
    pub shared: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Exec {
    pub sandbox: Sandbox,
    pub read_paths: Vec<Folder>,
    pub image: Option<String>,
    pub env: Variables,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Skills {
    pub paths: Vec<Folder>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sandbox {
    #[default]
    Auto,
    Landlock,
    Bubblewrap,
    Container,
    Off,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Schedules {
    pub min_interval: Length,
}

impl Default for Schedules {
    fn default() -> Self {
        Self { min_interval: Length(30 * SECOND) }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub daily_tokens: i64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { daily_tokens: 5_000_000 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub url: Option<WebUrl>,
    pub headers: Headers,
    /// For one call.
    pub timeout: Option<Length>,
    pub oauth: OAuth,
}

/// For a server whose sign-in cannot be left to discovery and dynamic registration.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub scopes: Option<Vec<String>>,
    pub redirect_url: Option<url::Url>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    #[serde(deserialize_with = "values::socket")]
    pub listen: Option<SocketAddr>,
    pub token: Option<Secret>,
    pub public_url: Option<WebUrl>,
}

impl Http {
    /// Where others reach the server, if it is on.
    pub fn address(&self) -> Option<WebUrl> {
        let listen = self.listen?;
        let host = if listen.ip().is_unspecified() {
            format!("localhost:{}", listen.port())
        } else {
            listen.to_string()
        };
        self.public_url.clone().or_else(|| format!("http://{host}").parse().ok())
    }
}

impl Config {
    pub fn zone(&self) -> Zone {
        self.timezone.unwrap_or(Zone::UTC)
    }

    /// The chat's own time zone, or else the configured one.
    pub fn zone_of(&self, chat: &Chat) -> Zone {
        chat.zone.unwrap_or(self.zone())
    }

    /// The zone in which a person's times are meant.
    pub fn zone_for(&self, origin: &Origin) -> Zone {
        origin.own_zone.unwrap_or(self.zone_of(&origin.chat))
    }

    pub fn channel(&self, platform: Platform) -> Option<&Channel> {
        match platform {
            Platform::Telegram => Some(&self.telegram),
            Platform::Discord => Some(&self.discord),
            Platform::Terminal => None,
        }
    }

    pub fn lock_mode(&self) -> LockMode {
        if self.database.is_some() { LockMode::Shared } else { LockMode::Exclusive }
    }

    pub fn disables(&self, tool: &str) -> bool {
        self.tools.disable.iter().any(|name| name == tool)
    }

    /// Whether it differs from `old` in what connections are opened with.
    pub fn needs_restart_after(&self, old: &Self) -> bool {
        let fixed = |it: &Self| {
            let tokens = (it.telegram.token.clone(), it.discord.token.clone());
            (tokens, it.platform_urls(), it.proxy.clone(), it.http.listen, it.database.clone())
        };
        fixed(self) != fixed(old)
    }

    pub fn telegram_url(&self) -> WebUrl {
        self.telegram.api_url.clone().unwrap_or_else(|| WebUrl::builtin("https://api.telegram.org"))
    }

    pub fn discord_url(&self) -> WebUrl {
        self.discord.api_url.clone().unwrap_or_else(|| WebUrl::builtin("https://discord.com"))
    }

    /// The addresses of the platforms that have a token.
    pub fn platform_urls(&self) -> Vec<WebUrl> {
        let all = [(&self.telegram, self.telegram_url()), (&self.discord, self.discord_url())];
        all.into_iter().filter(|(channel, _)| channel.token.is_some()).map(|(_, url)| url).collect()
    }

    /// Whether messages for this platform have any way of being delivered.
    pub fn reaches(&self, platform: Platform) -> bool {
        self.channel(platform).is_none_or(|channel| channel.token.is_some())
    }
}
