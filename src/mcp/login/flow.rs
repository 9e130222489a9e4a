//! What an owner does: beginning a sign-in, finishing it with the callback address, and signing out.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use oauth2::http::Request;
use reqwest_for_mcp::{
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE},
    redirect::Policy,
};
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationMetadataResolution, InMemoryCredentialStore,
    InMemoryStateStore, StateStore, StoredAuthorizationState, WWWAuthenticateParams,
};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use url::{Url, form_urlencoded};

use super::{Login, Reason, Tokens, client::Client, http::Http, need::Need};
use crate::{
    config::conceal,
    domain::Callback,
    mcp::{START_DEADLINE, network},
    text,
    time::{self, MINUTE, Millis},
};

/// A sign-in that waits for its callback address.
#[derive(Serialize, Deserialize)]
struct Pending {
    client: Client,
    proof: StoredAuthorizationState,
    until: Millis,
}

/// What became of the tokens at the authorization server.
pub enum Revocation {
    Done,
    NotOffered,
    Failed(anyhow::Error),
}

impl Login {
    /// How long a sign-in waits for its callback address.
    pub const PATIENCE: Millis = 30 * MINUTE;

    pub fn redirect_url(&self) -> &str {
        self.settings.redirect_url.as_ref().map_or(Callback::DEFAULT_ADDRESS, |url| url.as_str())
    }

    /// Returns the address for the owner to open.
    pub async fn begin(&self) -> Result<Url> {
        let prepared = timeout(START_DEADLINE, self.prepare()).await;
        let (mut address, pending) =
            prepared.context("the server did not answer in a minute")??;
        let state = format!("{}{}", Callback::STATE_PREFIX, text::random_code(26)?);
        let others: Vec<_> =
            address.query_pairs().into_owned().filter(|(key, _)| key != "state").collect();
        address.query_pairs_mut().clear().extend_pairs(others).append_pair("state", &state);
        let mut tx = self.store.write().await?;
        tx.begin_login(&self.key, &state, &serde_json::to_string(&pending)?).await?;
        tx.commit().await.map(|()| address)
    }

    async fn prepare(&self) -> Result<(Url, Pending)> {
        let need = Need::of(&self.row().await?).unwrap_or_default();
        let http = Arc::new(Http::new(self, None));
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(self.url.clone(), http.clone())
                .await?;
        let proofs = InMemoryStateStore::new();
        manager.set_state_store(proofs.clone());
        let lost = || format!("cannot find where to sign in to {}", self.server());
        let challenge = match &need.challenge {
            Some(challenge) => Some(challenge.clone()),
            None => self.ask_for_challenge(&http).await.with_context(lost)?,
        };
        let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await;
        let found = found.map_err(|error| anyhow!(http.explain(&error))).with_context(lost)?;
        manager.set_metadata(found.metadata.clone());
        let scopes = self.scopes(&manager, &need).await?;
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let (id, secret) = match &self.settings.client_id {
            Some(id) => (id.clone(), None),
            None => self.register(&mut manager, &http, &found, &scopes).await?,
        };
        let redirect_url = self.redirect_url().to_owned();
        let mut client =
            Client { id, secret, redirect_url, resource: None, metadata: found.metadata };
        manager.configure_client(client.config(self))?;
        let address: Url = manager.get_authorization_url(&scopes).await?.parse()?;
        http.check(&address)?;
        let parameter = |name: &str| {
            address.query_pairs().into_owned().filter(|it| it.0 == name).last().map(|it| it.1)
        };
        client.resource = parameter("resource");
        let state = parameter("state").context("the sign-in has no state")?;
        let proof = proofs.load(&state).await?.context("the sign-in has no proof key")?;
        Ok((address, Pending { client, proof, until: time::now() + Self::PATIENCE }))
    }

    /// rmcp would ask with a GET, which a server may turn away before it looks for a token.
    async fn ask_for_challenge(&self, http: &Http) -> Result<Option<String>> {
        let ping = Request::post(self.url.as_str())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
            .body(br#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#.to_vec())?;
        let answer = http.send(ping, Policy::custom(network::follow_within_origin)).await?;
        let challenge = answer.headers().get(WWW_AUTHENTICATE);
        Ok(challenge.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()))
    }

    async fn scopes(&self, manager: &AuthorizationManager, need: &Need) -> Result<Vec<String>> {
        let mut scopes = match &self.settings.scopes {
            Some(scopes) => scopes.clone(),
            None => manager.select_initial_scopes(&[]).await,
        };
        if let (Reason::Scope, Some(challenge)) = (need.reason, &need.challenge) {
            let wanted = WWWAuthenticateParams::parse(challenge, &self.url).scope;
            scopes.extend(wanted.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned));
            let granted = self.stored_tokens().await?.map(|it| it.credentials.granted_scopes);
            scopes.extend(granted.into_iter().flatten());
            scopes.sort();
            scopes.dedup();
        }
        Ok(scopes)
    }

    /// Returns the new client's id and secret.
    async fn register(
        &self,
        manager: &mut AuthorizationManager,
        http: &Http,
        found: &AuthorizationMetadataResolution,
        scopes: &[&str],
    ) -> Result<(String, Option<String>)> {
        let server = self.server();
        let by_hand = format!(
            "Register an app there with the redirect address {}, put its client_id and any \
             client_secret under [mcp.{server}.oauth], and /reload",
            self.redirect_url()
        );
        ensure!(
            found.metadata.registration_endpoint.is_some(),
            "{server} does not let programs register themselves. {by_hand}"
        );
        match manager.register_client("Lapwing", self.redirect_url(), scopes).await {
            Ok(client) => Ok((client.client_id, client.client_secret)),
            Err(error) if found.source.is_discovered() => {
                bail!("{server} did not register Lapwing ({}). {by_hand}", http.explain(&error))
            }
            Err(error) => bail!(
                "{server} offers no sign-in by OAuth ({}). If it takes a fixed token, put that in \
                 mcp.{server}.headers",
                http.explain(&error)
            ),
        }
    }

    /// Whether `state` is that of the sign-in which this server waits for.
    pub async fn awaits(&self, state: &str) -> Result<bool> {
        Ok(self.row().await?.state.as_deref() == Some(state))
    }

    /// Trades the code for tokens. After a failure the sign-in goes on waiting.
    pub async fn finish(&self, state: &str, callback: &Callback) -> Result<()> {
        let server = self.server();
        let again = format!("Send /login {server} to start again");
        let Some(code) = &callback.code else {
            let said = [&callback.error, &callback.error_description].into_iter().flatten();
            let said = text::one_line(&said.cloned().collect::<Vec<_>>().join(": "), 300);
            bail!("{server} did not grant the sign-in ({said}). {again}");
        };
        conceal(code);
        let row = self.row().await?;
        let pending = row.pending.filter(|_| row.state.as_deref() == Some(state));
        let pending = pending.with_context(|| format!("that sign-in is over. {again}"))?;
        let Pending { client, proof, until } = serde_json::from_str(&pending)
            .map_err(|_| anyhow!("what is stored of that sign-in is damaged. {again}"))?;
        let patience = time::show_duration(Self::PATIENCE);
        ensure!(time::now() < until, "that sign-in began more than {patience} ago. {again}");

        let (mut manager, http) = client.manager(self).await?;
        let proofs = InMemoryStateStore::new();
        proofs.save(state, proof).await?;
        manager.set_state_store(proofs);
        let received = InMemoryCredentialStore::new();
        manager.set_credential_store(received.clone());
        let issuer = callback.issuer.as_deref();
        if let Err(error) = manager.exchange_code_for_token_with_issuer(code, state, issuer).await {
            bail!("{server} gave no token for that address ({}). {again}", http.explain(&error));
        }
        let tokens = Tokens::json(client, &received).await?;
        let mut tx = self.store.write().await?;
        ensure!(tx.finish_login(state, &tokens).await?, "that sign-in is over. {again}");
        tx.commit().await
    }

    /// Forgets the tokens, and asks for them to be revoked. `None` if there were none.
    pub async fn sign_out(&self) -> Result<Option<Revocation>> {
        let tokens = self.stored_tokens().await?;
        let mut tx = self.store.write().await?;
        tx.remove_logins(self.server()).await?;
        tx.commit().await?;
        let Some(tokens) = tokens else { return Ok(None) };
        Ok(Some(self.revoke(&tokens).await.unwrap_or_else(Revocation::Failed)))
    }

    /// RFC 7009, which rmcp does not have. Revoking a refresh token ends its access tokens too.
    async fn revoke(&self, tokens: &Tokens) -> Result<Revocation> {
        let client = &tokens.client;
        let fields = &client.metadata.additional_fields;
        let endpoint = fields.get("revocation_endpoint").and_then(|it| it.as_str());
        let (Some(endpoint), Some(token)) = (endpoint, tokens.refresh().or(tokens.access())) else {
            return Ok(Revocation::NotOffered);
        };
        let methods = fields.get("revocation_endpoint_auth_methods_supported");
        let takes_form = (methods.and_then(|it| it.as_array()))
            .is_some_and(|methods| methods.iter().any(|it| it == "client_secret_post"));
        let mut request =
            Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut form = vec![("token", token), ("client_id", &client.id)];
        match client.secret(self) {
            Some(secret) if takes_form => form.push(("client_secret", secret)),
            Some(secret) => request = request.header(AUTHORIZATION, basic(&client.id, secret)),
            None => {}
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.body(form.into_bytes())?;
        let status = Http::new(self, None).send(request, Policy::none()).await?.status();
        ensure!(status.is_success(), "HTTP {status}");
        Ok(Revocation::Done)
    }
}

fn basic(id: &str, secret: &str) -> String {
    let encoded = |part: &str| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>();
    format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", encoded(id), encoded(secret))))
}
