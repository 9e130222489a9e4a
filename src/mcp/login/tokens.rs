//! The tokens of a sign-in, and refreshing them.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use oauth2::TokenResponse;
use rmcp::transport::auth::{
    AuthError, CredentialStore, InMemoryCredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{Login, client::Client, http};
use crate::{
    config::conceal,
    time::{self, MINUTE, Millis},
};

/// Longer than a refresh can take, so that only a dead process loses its claim.
const CLAIM: Duration = http::DEADLINE.saturating_add(Duration::from_secs(5));
const LOOK_AGAIN: Duration = Duration::from_millis(200);

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub(super) client: Client,
    pub(super) credentials: StoredCredentials,
    #[serde(default)]
    refresh_at: Option<Millis>,
    /// The JSON that it was read from, by which the store tells it from newer ones.
    #[serde(skip)]
    stored: String,
}

impl Tokens {
    /// The JSON to store for what rmcp has just put in `received`.
    pub(super) async fn json(client: Client, received: &InMemoryCredentialStore) -> Result<String> {
        let credentials = received.load().await?.context("no token was given")?;
        let lifetime = credentials.token_response.as_ref().and_then(TokenResponse::expires_in);
        let refresh_at = lifetime.map(|lifetime| {
            let lifetime = Millis::try_from(lifetime.as_millis()).unwrap_or(Millis::MAX);
            time::now().saturating_add(lifetime - MINUTE.min(lifetime / 2))
        });
        Ok(serde_json::to_string(&Self { client, credentials, refresh_at, stored: String::new() })?)
    }

    pub fn access(&self) -> Option<&str> {
        Some(self.credentials.token_response.as_ref()?.access_token().secret())
    }

    pub(super) fn refresh(&self) -> Option<&str> {
        Some(self.credentials.token_response.as_ref()?.refresh_token()?.secret())
    }

    pub(super) fn stored(&self) -> &str {
        &self.stored
    }
}

impl Login {
    /// Tokens that cannot be read count as none, which asks for the sign-in that replaces them.
    pub(super) async fn stored_tokens(&self) -> Result<Option<Tokens>> {
        let Some(stored) = self.row().await?.tokens else { return Ok(None) };
        let Ok(tokens) = serde_json::from_str::<Tokens>(&stored) else {
            tracing::warn!("MCP server {}: its stored sign-in is damaged", self.server());
            let mut tx = self.store.write().await?;
            tx.replace_tokens(&stored, None).await?;
            return tx.commit().await.map(|()| None);
        };
        tokens.access().into_iter().chain(tokens.refresh()).for_each(conceal);
        Ok(Some(Tokens { stored, ..tokens }))
    }

    /// What to make a request with. Tokens that are about to expire are refreshed first.
    pub async fn tokens(self: &Arc<Self>) -> Result<Option<Tokens>> {
        let is_due = |tokens: &Tokens| {
            tokens.refresh().is_some() && tokens.refresh_at.is_some_and(|at| at <= time::now())
        };
        match self.stored_tokens().await? {
            Some(tokens) if is_due(&tokens) => self.refresh(tokens).await,
            other => Ok(other),
        }
    }

    /// Returns what has replaced `stale`, which is `None` if the sign-in is over.
    pub async fn refresh(self: &Arc<Self>, stale: Tokens) -> Result<Option<Tokens>> {
        let login = self.clone();
        // A refresh token may work only once, so the answer is stored even if the caller gives up.
        let task = tokio::spawn(async move {
            timeout(CLAIM * 2, login.refresh_once(stale)).await.context("no answer in time")?
        });
        task.await?.map_err(|error| {
            anyhow!(
                "its sign-in could not be refreshed: {error:#}. If that lasts, an owner can send \
                 /login {} in a direct chat",
                self.server()
            )
        })
    }

    /// Of all the calls and processes that hold `stale`, one refreshes it and the others wait.
    async fn refresh_once(&self, stale: Tokens) -> Result<Option<Tokens>> {
        while !self.claim(&stale).await? {
            let current = self.stored_tokens().await?;
            if current.as_ref().is_none_or(|current| current.stored != stale.stored) {
                return Ok(current);
            }
            sleep(LOOK_AGAIN).await;
        }
        let fresh = self.request_refresh(&stale).await;
        let mut tx = self.store.write().await?;
        match &fresh {
            Ok(Some(fresh)) => tx.replace_tokens(&stale.stored, Some(fresh)).await?,
            Ok(None) => self.expire(&mut tx, &stale).await?,
            Err(_) => tx.replace_tokens(&stale.stored, Some(&stale.stored)).await?,
        }
        tx.commit().await?;
        fresh?;
        self.stored_tokens().await
    }

    async fn claim(&self, stale: &Tokens) -> Result<bool> {
        let mut tx = self.store.write_without_sync().await?;
        let is_ours = tx.claim_refresh(&stale.stored, time::now() + time::from_std(CLAIM)).await?;
        tx.commit().await.map(|()| is_ours)
    }

    /// The new tokens as JSON, or `None` if there will be none.
    async fn request_refresh(&self, stale: &Tokens) -> Result<Option<String>> {
        let (mut manager, http) = stale.client.manager(self).await?;
        let credentials = InMemoryCredentialStore::new();
        credentials.save(stale.credentials.clone()).await?;
        manager.set_credential_store(credentials.clone());
        match manager.refresh_token().await {
            Ok(_) => Tokens::json(stale.client.clone(), &credentials).await.map(Some),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            // Such as a client whose registration has lapsed.
            Err(error) if http.was_refused() => {
                let why = http.explain(&error);
                tracing::warn!("MCP server {}: a refresh was refused: {why}", self.server());
                Ok(None)
            }
            Err(error) => Err(anyhow!(http.explain(&error))),
        }
    }
}
