//! Signing in to a server by OAuth. rmcp speaks the protocol. Everything that lasts is in the
//! database, so any process can go on with what another began.

mod client;
mod flow;
mod http;
mod need;
mod tokens;

use anyhow::Result;
pub use flow::Revocation;
pub use need::{LoginError, Reason};
use reqwest_for_mcp::header::AUTHORIZATION;
pub use tokens::Tokens;
use url::Url;

use super::network::ProxySettings;
use crate::{
    config::{Config, OAuth},
    store::{LoginKey, LoginRow, Store},
};

pub struct Login {
    key: LoginKey,
    url: Url,
    settings: OAuth,
    proxy: ProxySettings,
    store: Store,
}

impl Login {
    /// `None` for a program, and for a server whose token is in the config.
    pub fn of(config: &Config, name: &str, store: &Store) -> Option<Self> {
        let server = config.mcp.get(name).filter(|_| !config.disables(name))?;
        let url = &server.url.as_ref()?.0;
        (!server.headers.0.contains_key(AUTHORIZATION)).then(|| Self {
            key: LoginKey { server: name.to_owned(), url: url.to_string() },
            url: url.clone(),
            settings: server.oauth.clone(),
            proxy: config.into(),
            store: store.clone(),
        })
    }

    pub fn all(config: &Config, store: &Store) -> Vec<Self> {
        config.mcp.keys().filter_map(|name| Self::of(config, name, store)).collect()
    }

    pub fn server(&self) -> &str {
        &self.key.server
    }

    pub async fn is_signed_in(&self) -> Result<bool> {
        Ok(self.row().await?.tokens.is_some())
    }

    async fn row(&self) -> Result<LoginRow> {
        self.store.read().await?.login(&self.key).await
    }
}

/// One line for each server that waits for an owner to sign in.
pub async fn logins_needed(config: &Config, store: &Store) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for login in Login::all(config, store) {
        lines.extend(login.needed().await?);
    }
    Ok(lines)
}
