//! Settings: their names, their defaults, and where they are read from.

mod home;
mod load;
mod model;
mod secret;
mod values;

pub use home::Home;
pub use model::{Endpoint, Provider};
pub use secret::{Secret, redact};
pub use values::{HostRule, Ids, Length, Proxy, WebUrl};

use chrono_tz::Tz;
use serde::Deserialize;

use crate::{chat::Platform, time::SECOND};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "values::zone")]
    timezone: Option<Tz>,
    pub proxy: Option<Proxy>,
    model: Option<model::Section>,
    /// The model, then its fallbacks, as `[model]` and the environment resolve.
    #[serde(skip)]
    pub models: Vec<Endpoint>,
    /// Hosts that the `NO_PROXY` variable exempts.
    #[serde(skip)]
    pub no_proxy: String,
    pub telegram: Channel,
    pub discord: Channel,
    pub search: Search,
    pub web: Web,
    pub schedule: Schedules,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Channel {
    pub token: Option<Secret>,
    pub api_url: Option<WebUrl>,
    pub owners: Ids,
    pub members: Ids,
    pub groups: Ids,
    pub messages_per_second: Option<std::num::NonZeroUsize>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    pub api_key: Option<Secret>,
    pub api_url: Option<WebUrl>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Web {
    pub allow_private: Vec<HostRule>,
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

impl Config {
    pub fn zone(&self) -> Tz {
        self.timezone.unwrap_or(Tz::UTC)
    }

    pub fn channel(&self, platform: Platform) -> Option<&Channel> {
        match platform {
            Platform::Telegram => Some(&self.telegram),
            Platform::Discord => Some(&self.discord),
            Platform::Terminal => None,
        }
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
