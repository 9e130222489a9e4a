//! Keeps the store's copy of the directory, where any process finds a channel or a role by name.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;

use super::{Channel, Directory, Known};
use crate::{
    app::App,
    store::{Listing, ListingKind},
    sync::lock,
};

/// A new session describes its servers one by one.
const SETTLE: Duration = Duration::from_millis(300);

impl Directory {
    pub async fn keep_listed(&self, app: &App) {
        loop {
            self.changed.notified().await;
            tokio::time::sleep(SETTLE).await;
            if let Err(error) = app.until_stored(|| self.store_changes(app)).await {
                tracing::warn!("cannot keep the names of Discord's channels: {error:#}");
            }
        }
    }

    async fn store_changes(&self, app: &App) -> Result<()> {
        let stored = app.store.read().await?.directory().await?;
        let mut stale: HashMap<i64, Listing> = stored.into_iter().map(|it| (it.id, it)).collect();
        let mut changed = lock(&self.known).listings();
        changed.retain(|listing| stale.remove(&listing.id).as_ref() != Some(listing));
        if changed.is_empty() && stale.is_empty() {
            return Ok(());
        }
        let mut tx = app.store.write_without_sync().await?;
        for listing in &changed {
            tx.list(listing).await?;
        }
        for id in stale.into_keys() {
            tx.unlist(id).await?;
        }
        tx.commit().await
    }
}

impl Known {
    fn listings(&self) -> Vec<Listing> {
        let channels = self.channels.values().filter(|it| it.is_for_writing()).filter_map(|it| {
            let kind =
                if self.is_hidden(it) { ListingKind::HiddenChannel } else { ListingKind::Channel };
            Some(Listing {
                id: it.id.into(),
                server: it.guild_id?.into(),
                kind,
                name: it.name.clone()?,
            })
        });
        let roles = self.roles.iter().filter_map(|(id, role)| {
            let name = role.name.clone();
            Some(Listing {
                id: (*id).into(),
                server: role.server?.into(),
                kind: ListingKind::Role,
                name,
            })
        });
        // `@everyone` is a role with its server's id.
        channels.chain(roles.filter(|role| role.id != role.server)).collect()
    }

    /// Whether the channel's own rules keep the bot out. A rule for the bot itself outranks those
    /// for its roles, and they outrank the one for everyone.
    fn is_hidden(&self, channel: &Channel) -> bool {
        let Some((me, server)) = self.me.zip(channel.guild_id) else { return false };
        let given = self.my_roles.get(&server).map_or(&[][..], Vec::as_slice);
        if given.iter().filter_map(|id| self.roles.get(id)).any(|role| role.is_administrator) {
            return false;
        }
        let ranks = [vec![me.get()], given.iter().map(|id| id.get()).collect(), vec![server.get()]];
        let verdict = |ids: &Vec<u64>| {
            let rules =
                || channel.permission_overwrites.iter().filter(|it| ids.contains(&it.id.get()));
            let is_allowed = rules().any(|rule| rule.allow.view_channel());
            (is_allowed || rules().any(|rule| rule.deny.view_channel())).then_some(!is_allowed)
        };
        ranks.iter().find_map(verdict).unwrap_or(false)
    }
}
