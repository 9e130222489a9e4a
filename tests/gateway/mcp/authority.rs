//! An authorization server, and an MCP server that takes only its tokens. It checks PKCE and the
//! resource, and each refresh token works once.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Form, Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};
use url::Url;

use super::server::{self, Mcp};
use crate::support::*;

type Fields = HashMap<String, String>;

#[derive(Clone)]
pub struct Authority {
    pub address: SocketAddr,
    pub mcp: Mcp,
    state: Arc<Mutex<Books>>,
}

#[derive(Default)]
pub struct Books {
    /// What it calls itself. As the resource it has no final slash, which parsing would add.
    pub origin: String,
    pub has_no_registration: bool,
    /// Ids and their secrets.
    pub clients: Fields,
    /// Each code's request.
    codes: HashMap<String, Fields>,
    /// Each token's scope.
    pub access: Fields,
    pub refresh: Fields,
    /// Every code, token and secret that it has given out.
    pub secrets: Vec<String>,
    pub refreshes: u32,
    /// How many requests came with a token that it does not know.
    pub refusals: u32,
    /// What the token endpoint waits for.
    pub gate: Option<Gate>,
    /// What the token endpoint answers instead.
    pub fault: Option<(StatusCode, String)>,
    /// What a tool call needs.
    pub scope: Option<&'static str>,
}

impl Books {
    fn secret(&mut self) -> String {
        let secret = format!("{:032x}", fastrand::u128(..));
        self.secrets.push(secret.clone());
        secret
    }
}

impl Authority {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = Self { address, mcp: Mcp::start().await, state: Arc::default() };
        server.state().origin = format!("http://{address}");
        let routes = Router::new()
            .route("/mcp", post(guard))
            .route("/about", get(resource))
            .route("/.well-known/oauth-authorization-server", get(metadata))
            .route("/register", post(register))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/revoke", post(revoke))
            .with_state(server.clone());
        tokio::spawn(async { axum::serve(listener, routes).await });
        server
    }

    pub fn state(&self) -> MutexGuard<'_, Books> {
        self.state.lock().unwrap()
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.state().origin)
    }
}

async fn guard(State(it): State<Authority>, headers: HeaderMap, body: Json<Value>) -> Response {
    let token = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
    let token = token.trim_start_matches("Bearer ").to_owned();
    let about = format!("resource_metadata=\"{}/about\"", it.state().origin);
    let refuse = |status, more: &str| {
        (status, [("www-authenticate", format!("Bearer {more}{about}"))]).into_response()
    };
    let Some(granted) = it.state().access.get(&token).cloned() else {
        it.state().refusals += u32::from(!token.is_empty());
        return refuse(StatusCode::UNAUTHORIZED, "");
    };
    let needed = it.state().scope.filter(|_| body["method"] == "tools/call");
    if let Some(scope) = needed.filter(|scope| !granted.contains(scope)) {
        let more = format!("error=\"insufficient_scope\", scope=\"{scope}\", ");
        return refuse(StatusCode::FORBIDDEN, &more);
    }
    if body["params"]["arguments"]["word"] == "token" {
        let result = json!({ "content": [{ "type": "text", "text": format!("you are {token}") }] });
        return Json(json!({ "jsonrpc": "2.0", "id": body["id"], "result": result }))
            .into_response();
    }
    server::answer(State(it.mcp), headers, body).await
}

async fn resource(State(it): State<Authority>) -> Json<Value> {
    let origin = &it.state().origin;
    json!({ "resource": origin, "authorization_servers": [origin], "scopes_supported": ["read"] })
        .into()
}

async fn metadata(State(it): State<Authority>) -> Json<Value> {
    let Books { origin, has_no_registration, .. } = &*it.state();
    Json(json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "revocation_endpoint": format!("{origin}/revoke"),
        "registration_endpoint": (!has_no_registration).then(|| format!("{origin}/register")),
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_post"],
        "revocation_endpoint_auth_methods_supported": ["client_secret_post"],
        "authorization_response_iss_parameter_supported": true,
    }))
}

async fn register(State(it): State<Authority>, Json(mut client): Json<Value>) -> Json<Value> {
    let mut books = it.state();
    let id = format!("client-{}", books.clients.len());
    let secret = books.secret();
    books.clients.insert(id.clone(), secret.clone());
    client["client_id"] = id.into();
    client["client_secret"] = secret.into();
    Json(client)
}

async fn authorize(State(it): State<Authority>, Query(asked): Query<Fields>) -> Redirect {
    let mut books = it.state();
    let code = books.secret();
    let answer = [("code", &code), ("state", &asked["state"]), ("iss", &books.origin)];
    let callback = Url::parse_with_params(&asked["redirect_uri"], answer).unwrap();
    books.codes.insert(code, asked);
    Redirect::to(callback.as_str())
}

async fn token(State(it): State<Authority>, Form(form): Form<Fields>) -> Response {
    let gate = it.state().gate.clone();
    if let Some(gate) = gate {
        gate.passed().await;
    }
    let mut books = it.state();
    let refuse = |why| (StatusCode::BAD_REQUEST, Json(json!({ "error": why }))).into_response();
    if let Some(fault) = books.fault.clone() {
        return fault.into_response();
    }
    if !is_client(&books, &form) {
        return refuse("invalid_client");
    }
    if form["resource"] != books.origin {
        return refuse("invalid_target");
    }
    let scope = if form["grant_type"] == "refresh_token" {
        books.refreshes += 1;
        books.refresh.remove(&form["refresh_token"])
    } else {
        let proof = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
        let fits = |asked: &Fields| {
            asked["code_challenge"] == proof && asked["redirect_uri"] == form["redirect_uri"]
        };
        books.codes.remove(&form["code"]).filter(fits).map(|asked| asked["scope"].clone())
    };
    let Some(scope) = scope else { return refuse("invalid_grant") };
    let access = books.secret();
    let refresh = books.secret();
    books.access.insert(access.clone(), scope.clone());
    books.refresh.insert(refresh.clone(), scope);
    Json(json!({
        "token_type": "Bearer", "access_token": access, "refresh_token": refresh, "expires_in": 3600,
    }))
    .into_response()
}

async fn revoke(State(it): State<Authority>, Form(form): Form<Fields>) -> StatusCode {
    let mut books = it.state();
    if !is_client(&books, &form) {
        return StatusCode::UNAUTHORIZED;
    }
    books.refresh.remove(&form["token"]);
    StatusCode::OK
}

fn is_client(books: &Books, form: &Fields) -> bool {
    let secret = books.clients.get(&form["client_id"]);
    secret.is_some() && secret == form.get("client_secret")
}
