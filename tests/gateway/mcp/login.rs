//! Signing in to a server by OAuth, from a chat.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;

use super::{authority::Authority, remote::socks_proxy, server::Mcp};
use crate::support::*;

const ASKS: &str = "an owner can send /login notes in a direct chat";

async fn with_authority() -> (World, Authority) {
    let authority = Authority::start().await;
    (World::started_with(&format!("mcp.notes.url = '{}'", authority.url())).await, authority)
}

/// The address that `/login notes` gives.
pub async fn link(w: &World) -> String {
    let answer = w.ask(OWNER, "/login notes").await;
    assert!(answer.starts_with("Open this"), "{answer}");
    answer.split_whitespace().find(|word| word.starts_with("http")).unwrap().to_owned()
}

/// Where a browser ends up from `link`.
pub async fn agree(link: &str) -> String {
    let browser = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let page = browser.build().unwrap().get(link).send().await.unwrap();
    page.headers()["location"].to_str().unwrap().to_owned()
}

pub async fn sign_in(w: &World) {
    let callback = agree(&link(w).await).await;
    has(&w.ask(OWNER, &format!("/login {callback}")).await, &["Signed in to notes. Tools ready"]);
}

async fn count(w: &World) -> String {
    w.tool("notes__count", json!({})).await
}

/// Checks all that the model, the history, the log and the chats have been given.
async fn assert_nothing_leaked(w: &World, authority: &Authority) {
    let mut all = w.sql("SELECT body FROM entries UNION ALL SELECT body FROM passages").await;
    all.extend(w.model.seen().iter().map(|seen| seen.body.to_string()));
    all.extend(w.telegram.all_sent().into_iter().map(|sent| sent.text));
    all.push(w.log());
    let secrets = authority.state().secrets.clone();
    lacks(&all.join("\n"), &secrets.iter().map(String::as_str).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_server_asks_for_a_sign_in_which_lasts_until_it_is_ended() {
    let authority = Authority::start().await;
    let mut w = World::new().await;
    w.set(&format!("mcp.notes.url = '{}'", authority.url()));
    w.env.push(("RUST_LOG", "debug,rmcp=trace".to_owned()));
    w.start().await;
    has(&w.tool("load_tools", json!({ "group": "notes" })).await, &["needs a sign-in", ASKS]);
    for command in ["/status", "/reload", "/login"] {
        has(&w.ask(OWNER, command).await, &["needs a sign-in", ASKS]);
    }
    for verb in ["status", "doctor"] {
        has(&w.cli(&[verb]).await.1, &["needs a sign-in", ASKS]);
    }
    lacks(&w.ask(MEMBER, "/status").await, &["sign-in"]);

    sign_in(&w).await;
    let seen = w.turn(OWNER, [calls("load_tools", json!({ "group": "notes" }))]).await;
    assert!(seen.tools().contains(&"notes__count"));
    has(&count(&w).await, &["call 1"]);
    let read = w.tool("notes__read_resource", json!({ "uri": "note://1" })).await;
    has(&read, &["eggs and flour"]);
    lacks(&w.ask(OWNER, "/status").await, &["sign-in"]);
    has(&w.ask(OWNER, "/login").await, &["notes: signed in"]);
    // With no refusal on record, a new sign-in still finds the server's metadata.
    has(&link(&w).await, &["scope=read"]);

    w.settle().await;
    w.restart().await;
    has(&count(&w).await, &["call 2"]);
    has(&w.tool("notes__count", json!({ "word": "token" })).await, &["you are [secret]"]);

    has(&w.ask(OWNER, "/logout notes").await, &["Signed out of notes", "has revoked"]);
    assert!(authority.state().refresh.is_empty());
    assert!(w.sql("SELECT tokens FROM logins WHERE tokens IS NOT NULL").await.is_empty());
    has(&count(&w).await, &["needs a sign-in", ASKS]);
    has(&w.ask(OWNER, "/logout notes").await, &["was not signed in"]);
    has(&w.ask(OWNER, "/status").await, &[ASKS]);
    assert_nothing_leaked(&w, &authority).await;
}

#[tokio::test]
async fn a_callback_address_never_reaches_the_model_however_it_is_sent() {
    let (mut w, authority) = with_authority().await;
    let callback = agree(&link(&w).await).await;
    has(&w.ask(MEMBER, &callback).await, &["only an owner"]);
    w.telegram.say_in(GROUP, OWNER, &callback, json!({}));
    w.telegram.shows(GROUP, "in a direct chat").await;
    w.telegram.say_in(GROUP, OWNER, "/login notes", json!({}));
    has(&w.ask(OWNER, callback.split("&state").next().unwrap()).await, &["cut short"]);
    w.settle().await;
    assert_eq!(w.telegram.count(GROUP, "in a direct chat"), 2);
    w.restart().await;

    let pasted = w.telegram.say(OWNER, &format!("here you are:\n{callback}."));
    has(&w.telegram.shows(OWNER, "Signed in to notes").await.text, &["only the address"]);
    for again in [callback.replace("http://", ""), format!("/remind me of {callback}")] {
        has(&w.ask(OWNER, &again).await, &["no sign-in is waiting"]);
    }
    assert!(w.model.seen().is_empty());

    w.settle().await;
    w.restart().await;
    w.telegram.say_in(OWNER, OWNER, "did that work?", json!({ "reply_to_message": pasted }));
    has(&w.model.asked("did that work?", 0).await.text(), &["[a sign-in address]"]);
    assert_nothing_leaked(&w, &authority).await;
}

#[tokio::test]
async fn tokens_are_refreshed_once_when_they_expire_or_are_refused() {
    let (w, authority) = with_authority().await;
    sign_in(&w).await;
    w.skip(TimeDelta::hours(1));
    has(&count(&w).await, &["call 1"]);
    assert_eq!(authority.state().refreshes, 1);

    authority.state().access.clear();
    let gate = Gate::default();
    authority.state().gate = Some(gate.clone());
    let overlap = async {
        eventually("both processes to be refused", || authority.state().refusals == 2).await;
        gate.open();
    };
    let (results, doctor, ()) = tokio::join!(count(&w), w.cli(&["doctor"]), overlap);
    // The stand-in has one session, which the two processes take from each other.
    lacks(&format!("{results} {}", doctor.1), &["sign-in"]);
    assert_eq!(authority.state().refreshes, 2);
    assert_nothing_leaked(&w, &authority).await;
}

#[tokio::test]
async fn an_outage_keeps_the_sign_in_and_a_rejected_refresh_asks_for_a_new_one() {
    let (w, authority) = with_authority().await;
    sign_in(&w).await;
    authority.state().access.clear();
    for (status, body, expected) in [
        (StatusCode::BAD_GATEWAY, "<html>".to_owned(), "HTTP 502"),
        (StatusCode::OK, " ".repeat(2 << 20), "larger than the limit of 1 MB"),
    ] {
        authority.state().fault = Some((status, body));
        has(&count(&w).await, &["could not be refreshed", expected]);
    }
    authority.state().fault = None;
    has(&count(&w).await, &["call 1"]);

    authority.state().access.clear();
    authority.state().refresh.clear();
    let result = count(&w).await;
    has(&result, &["has expired or was revoked", ASKS]);
    lacks(&result, &["may or may not", "invalid_grant"]);
    for command in ["/status", "/reload"] {
        has(&w.ask(OWNER, command).await, &["has expired or was revoked", ASKS]);
    }
    sign_in(&w).await;
    has(&count(&w).await, &["call 2"]);

    authority.state().access.clear();
    authority.state().clients.clear();
    has(&count(&w).await, &["has expired or was revoked"]);
    sign_in(&w).await;
    w.sql("UPDATE logins SET tokens = '{'").await;
    has(&count(&w).await, &[ASKS]);
}

#[tokio::test]
async fn a_call_that_needs_another_scope_asks_for_a_sign_in_with_it() {
    let (w, authority) = with_authority().await;
    sign_in(&w).await;
    authority.state().scope = Some("write");
    has(&count(&w).await, &["more permissions", ASKS]);
    has(&link(&w).await, &["scope=read+write"]);
    sign_in(&w).await;
    has(&count(&w).await, &["call 1"]);
}

#[tokio::test]
async fn a_client_can_be_registered_by_hand() {
    const SECRET: &str = "registered-by-hand";
    let (mut w, authority) = with_authority().await;
    authority.state().has_no_registration = true;
    authority.state().clients.insert("mine".to_owned(), SECRET.to_owned());
    let advice = ["[mcp.notes.oauth]", "http://localhost:8976/lapwing/callback"];
    has(&w.ask(OWNER, "/login notes").await, &advice);

    let url = authority.url();
    for (settings, expected) in [
        (format!("url = '{url}', oauth.client_secret = '{SECRET}'"), "needs its `client_id`"),
        ("command = 'sh', oauth.client_id = 'mine'".to_owned(), "has no effect"),
        (
            format!(
                "url = '{url}', oauth = {{ client_id = 'mine', client_secret = '{SECRET}', \
                 scopes = ['files', 'mail'], redirect_url = 'http://127.0.0.1:1/back' }}"
            ),
            ASKS,
        ),
    ] {
        w.set(&format!("mcp.notes = {{ {settings} }}"));
        w.save_config();
        has(&w.ask(OWNER, "/reload").await, &[expected]);
    }
    let link = link(&w).await;
    has(&link, &["client_id=mine", "scope=files+mail"]);
    let callback = agree(&link).await;
    assert!(callback.starts_with("http://127.0.0.1:1/back?"));
    has(&w.ask(OWNER, &callback).await, &["Signed in to notes"]);
    authority.state().access.clear();
    has(&count(&w).await, &["call 1"]);
    lacks(&w.sql("SELECT tokens FROM logins").await[0], &[SECRET]);
}

#[tokio::test]
async fn what_cannot_finish_a_sign_in_is_explained() {
    let authority = Authority::start().await;
    let guarded = authority.url();
    let plain = Mcp::start().await.url("/mcp");
    let w = World::started_with(&format!(
        "mcp.notes.url = '{guarded}'
         mcp.open.url = '{plain}'
         mcp.down.url = 'http://{}/secret-path'
         mcp.fixed = {{ url = '{guarded}', headers.Authorization = 'Bearer x' }}
         mcp.local.command = 'true'",
        free_address()
    ))
    .await;
    let replaced = agree(&link(&w).await).await;
    let link = link(&w).await;
    let callback = agree(&link).await;
    for (rest, expected) in [
        ("note", "did you mean notes?"),
        ("open", "offers no sign-in by OAuth"),
        ("down", "Connection refused"),
        ("fixed", "mcp.fixed.headers"),
        ("local", "mcp.local.env"),
        (&link, "not the address where a sign-in ends"),
        (&replaced, "a newer /login replaced it"),
        (&callback.replace("code=", "error=access_denied&x="), "did not grant the sign-in"),
        (&callback.replace("iss=http", "iss=ftp"), "issuer mismatch"),
        (&callback.replace("code=", "code=0"), "gave no token for that address (invalid_grant)"),
    ] {
        let answer = w.ask(OWNER, &format!("/login {rest}")).await;
        has(&answer, &[expected]);
        lacks(&answer, &["secret-path"]);
    }
    has(&w.tool("load_tools", json!({ "group": "fixed" })).await, &["401", "its `headers`"]);
    w.skip(TimeDelta::minutes(31));
    has(&w.ask(OWNER, &callback).await, &["began more than", "/login notes"]);
    assert!(authority.state().access.is_empty());
}

#[tokio::test]
async fn tokens_do_not_follow_a_server_to_another_address() {
    let (mut w, authority) = with_authority().await;
    sign_in(&w).await;
    let other = Authority::start().await;
    other.state().access = authority.state().access.clone();
    w.set(&format!("mcp.notes.url = '{}'", other.url()));
    w.save_config();
    has(&w.ask(OWNER, "/reload").await, &[ASKS]);
    assert!(other.mcp.state().requests.is_empty());
    sign_in(&w).await;
    count(&w).await;
    assert_eq!(other.mcp.requests("tools/call").len(), 1);

    w.config.remove("mcp");
    w.save_config();
    w.ask(OWNER, "/reload").await;
    has(&w.ask(OWNER, "/logout notes").await, &["forgotten the sign-in"]);
    assert!(w.sql("SELECT server FROM logins").await.is_empty());
}

#[tokio::test]
async fn a_sign_in_goes_through_the_proxy() {
    const NAME: &str = "notes.example.com";
    let authority = Authority::start().await;
    authority.state().origin = format!("http://{NAME}");
    let proxy = socks_proxy(authority.address, Arc::new(Mutex::new(Vec::new()))).await;
    let settings = format!("proxy = 'socks5h://{proxy}'\nmcp.notes.url = '{}'", authority.url());
    let w = World::started_with(&settings).await;
    let callback = agree(&link(&w).await.replacen(NAME, &authority.address.to_string(), 1)).await;
    has(&w.ask(OWNER, &callback).await, &["Signed in to notes"]);
    authority.state().access.clear();
    has(&count(&w).await, &["call 1"]);
}

/// `docs/mcp.md` has its command.
#[tokio::test]
#[ignore = "needs the TypeScript SDK's example server"]
async fn the_typescript_sdks_example_server_can_be_signed_in_to() {
    let url = std::env::var("LAPWING_TEST_MCP_EXAMPLE").unwrap();
    let mut w = World::started_with(&format!("mcp.notes.url = '{url}'")).await;
    has(&w.tool("load_tools", json!({ "group": "notes" })).await, &[ASKS]);
    sign_in(&w).await;
    has(&w.tool("notes__greet", json!({ "name": "Ada" })).await, &["Hello, Ada"]);
    w.settle().await;
    w.restart().await;
    let uri = "file:///example/file1.txt";
    has(&w.tool("notes__list-files", json!({})).await, &["notes__read_resource opens", uri]);
    has(&w.tool("notes__read_resource", json!({ "uri": uri })).await, &["content of file 1"]);
    has(&w.ask(OWNER, "/logout notes").await, &["Signed out of notes"]);
    has(&w.tool("notes__greet", json!({ "name": "Ada" })).await, &[ASKS]);
}
