//! Who we are to an authorization server, and where that server is.

use std::sync::Arc;

use anyhow::Result;
use rmcp::transport::auth::{AuthorizationManager, AuthorizationMetadata, OAuthClientConfig};
use serde::{Deserialize, Serialize};

use super::{Login, http::Http};
use crate::config::conceal;

/// Fixed when a sign-in begins, so that its code and tokens only ever go back to where they came
/// from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    /// From dynamic registration. One from the config is not stored.
    pub secret: Option<String>,
    pub redirect_url: String,
    pub resource: Option<String>,
    pub metadata: AuthorizationMetadata,
}

impl Client {
    pub fn secret<'a>(&'a self, login: &'a Login) -> Option<&'a str> {
        let settings = &login.settings;
        if settings.client_id.as_ref() == Some(&self.id) {
            return settings.client_secret.as_ref().map(|secret| secret.expose());
        }
        self.secret.as_deref().inspect(|secret| conceal(secret))
    }

    pub fn config(&self, login: &Login) -> OAuthClientConfig {
        let mut config = OAuthClientConfig::new(&self.id, &self.redirect_url);
        config.client_secret = self.secret(login).map(str::to_owned);
        config
    }

    /// A manager that is ready for one token request, and what it sends that through.
    pub async fn manager(&self, login: &Login) -> Result<(AuthorizationManager, Arc<Http>)> {
        let http = Arc::new(Http::new(login, self.resource.clone()));
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(login.url.clone(), http.clone())
                .await?;
        manager.set_metadata(self.metadata.clone());
        manager.configure_client(self.config(login))?;
        Ok((manager, http))
    }
}
