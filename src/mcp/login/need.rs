//! Why a server cannot be used until an owner signs in, and saying so.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Login, Tokens};
use crate::store::{LoginRow, Tx};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    #[default]
    SignedOut,
    /// The tokens have run out, and cannot be refreshed.
    Expired,
    /// The server refuses even a fresh token.
    Refused,
    /// The server wants a scope that was not granted.
    Scope,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Need {
    pub reason: Reason,
    /// The server's `WWW-Authenticate` header, which says where to sign in and for what.
    pub challenge: Option<String>,
}

/// Either way, the server has not acted on the request.
#[derive(Clone, Debug, thiserror::Error)]
pub enum LoginError {
    #[error("{}", .reason.advice(.server))]
    Needed { server: String, reason: Reason },
    /// It may work the next time.
    #[error("{0}")]
    Failed(String),
}

impl From<anyhow::Error> for LoginError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

impl Reason {
    fn advice(self, server: &str) -> String {
        let cause = match self {
            Self::SignedOut => "it needs a sign-in",
            Self::Expired => "its sign-in has expired or was revoked, so it needs a new one",
            Self::Refused => "it refuses the token that it was given, so it needs a new sign-in",
            Self::Scope => "it wants more permissions than were granted, so it needs a new sign-in",
        };
        format!("{cause}; an owner can send /login {server} in a direct chat")
    }
}

impl Need {
    /// A need that cannot be read is still a need.
    pub fn of(row: &LoginRow) -> Option<Self> {
        row.need.as_deref().map(|json| serde_json::from_str(json).unwrap_or_default())
    }
}

impl Login {
    /// A line for an owner, if the server waits for a sign-in.
    pub async fn needed(&self) -> Result<Option<String>> {
        let server = self.server();
        let need = Need::of(&self.row().await?);
        Ok(need.map(|need| format!("MCP server {server}: {}", need.reason.advice(server))))
    }

    /// Records that the server turned down a request that was made with `refused`.
    pub async fn require(
        &self,
        reason: Reason,
        refused: Option<&Tokens>,
        challenge: Option<&str>,
    ) -> LoginError {
        let record = async {
            let mut tx = self.store.write().await?;
            let earlier = Need::of(&tx.login(&self.key).await?);
            let reason = match earlier {
                // Expired tokens are dropped, and that remains the reason for having none.
                Some(Need { reason: Reason::Expired, .. }) if refused.is_none() => Reason::Expired,
                _ => reason,
            };
            let need = Need { reason, challenge: challenge.map(str::to_owned) };
            let refused = refused.map(Tokens::stored);
            tx.set_login_need(&self.key, refused, &serde_json::to_string(&need)?).await?;
            tx.commit().await.map(|()| reason)
        };
        match record.await {
            Ok(reason) => LoginError::Needed { server: self.server().to_owned(), reason },
            Err(error) => error.into(),
        }
    }

    /// Drops tokens that cannot be refreshed, and records why there are none.
    pub(super) async fn expire(&self, tx: &mut Tx, tokens: &Tokens) -> Result<()> {
        let need = serde_json::to_string(&Need { reason: Reason::Expired, challenge: None })?;
        tx.set_login_need(&self.key, Some(tokens.stored()), &need).await?;
        tx.replace_tokens(tokens.stored(), None).await
    }

    /// Records that the server has let us in.
    pub async fn clear_need(&self) -> Result<()> {
        if self.row().await?.need.is_none() {
            return Ok(());
        }
        let mut tx = self.store.write().await?;
        tx.clear_login_need(&self.key).await?;
        tx.commit().await
    }
}
