//! Web search, through the provider that the config names.

mod brave;
mod query;
mod searxng;

use anyhow::Result;
pub use query::{Hit, Query, Results};
use reqwest::Client;
use tokio::sync::OnceCell;

use crate::config::{Config, SearchProvider, WebUrl};

#[derive(Default)]
pub struct Search {
    /// A reload may move the provider onto this network or off it, and only one uses the proxy.
    local_client: OnceCell<Client>,
    remote_client: OnceCell<Client>,
    brave: brave::Brave,
}

impl Search {
    pub async fn find(&self, config: &Config, query: &Query) -> Result<Results> {
        let base = config.search.url();
        let client = self.client(config, &base).await?;
        match config.search.provider {
            SearchProvider::Brave => {
                let hits = self.brave.find(client, &base, &config.search, query).await?;
                Ok(Results { hits, notes: Vec::new() })
            }
            SearchProvider::Searxng => searxng::find(client, &base, config, query).await,
        }
    }

    async fn client(&self, config: &Config, base: &WebUrl) -> Result<&Client> {
        let client =
            if super::is_local(&base.0) { &self.local_client } else { &self.remote_client };
        let build = || async { anyhow::Ok(super::service_client(config, &base.0)?.build()?) };
        client.get_or_try_init(build).await
    }
}
