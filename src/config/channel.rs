//! The `[telegram]` and `[discord]` sections.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Folder, Ids, Secret, WebUrl};
use crate::domain::Person;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Channel {
    pub token: Option<Secret>,
    pub api_url: Option<WebUrl>,
    pub owners: Ids,
    pub members: Ids,
    pub groups: Ids,
    pub messages_per_second: Option<std::num::NonZeroUsize>,
    /// `false` streams into an edited message in direct chats too.
    pub drafts: Option<bool>,
    /// Where a Bot API server of one's own keeps the files that people send.
    pub files_dir: Option<Folder>,
}

impl Channel {
    pub fn has_owner(&self, person: Person) -> bool {
        person.id().is_some_and(|id| self.owners.0.contains(&id))
    }

    /// Fails if this section, which is `[discord]`, has a key that only `[telegram]` has.
    pub(super) fn refuse_telegrams_keys(&self) -> Result<()> {
        for (key, is_set) in [
            ("messages_per_second", self.messages_per_second.is_some()),
            ("drafts", self.drafts.is_some()),
            ("files_dir", self.files_dir.is_some()),
        ] {
            ensure!(!is_set, "discord.{key}: only [telegram] has this key; remove it");
        }
        Ok(())
    }
}
