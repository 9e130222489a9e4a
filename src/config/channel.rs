//! The `[telegram]` and `[discord]` sections.

use serde::Deserialize;

use super::{Ids, Secret, WebUrl};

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
