//! Pairing, roles, approvals and the web guard.

use std::sync::Arc;

use crate::support::{discord::dm, site::Page, *};

fn code_in(text: &str) -> String {
    regex::Regex::new("[A-Z0-9]{4}-[A-Z0-9]{4}").unwrap().find(text).unwrap().as_str().to_owned()
}

#[tokio::test]
async fn a_stranger_gets_one_code_and_the_first_to_pair_owns_the_gateway() {
    let w = World::started_with("telegram.owners = []").await;
    let code = code_in(&w.ask(STRANGER, "hello").await);
    w.telegram.say(STRANGER, &format!("/pair {code}"));
    w.settle().await;
    assert!(w.telegram.sent(STRANGER).len() == 1 && w.model.seen().is_empty());
    has(&w.cli(&["pair", "AAAA-AAAA"]).await.1, &["no one is waiting"]);
    has(&w.cli(&["pair", &code.to_lowercase()]).await.1, &["is now an owner"]);
    w.telegram.shows(STRANGER, "You are in").await;
    assert!(!w.cli(&["pair", &code]).await.0);

    let code = code_in(&w.ask(7007, "me too").await);
    has(&w.ask(STRANGER, &format!("/pair {code}")).await, &["is now a member"]);
    has(&w.tool_for(7007, "exec", json!({ "command": "true" })).await, &["only an owner"]);
    has(&w.ask(STRANGER, "/pair").await, &["User7007 (telegram:7007): paired member"]);
    w.ask(7007, "/remind every 1h stretch").await;
    has(&w.cli(&["pair", "--revoke", "7007"]).await.1, &["no longer paired"]);
    w.cli(&["jobs", "run", "1"]).await;
    until("the job to stop", async || {
        w.cli(&["jobs", "explain", "1"]).await.1.contains("lost the access").then_some(())
    })
    .await;
}

/// Opens an invitation, as `lapwing init` does, and returns what pressing Start on its link sends.
async fn invitation(w: &World) -> &'static str {
    w.sql(
        "INSERT INTO pairings (code, person, name, chat_id, expires_at)
         VALUES ('ABCDEFGH', 'terminal', '', 0, 9000000000000)",
    )
    .await;
    "/start ABCD-EFGH"
}

#[tokio::test]
async fn the_owner_to_be_is_greeted_at_every_press_of_start_and_the_link_works_once() {
    let w = World::started_with("telegram.owners = []").await;
    let link = invitation(&w).await;
    has(&w.ask(STRANGER, "/start").await, &["Hello!", "lapwing init", "lapwing pair"]);
    has(&w.ask(STRANGER, link).await, &["You are in, as an owner"]);
    for press in [link, "/start"] {
        assert!(w.ask(STRANGER, press).await.starts_with("I am Lapwing"));
    }
    has(&w.ask(7007, link).await, &["used up", "pairing code"]);
    has(&w.ask(MEMBER, link).await, &["used up", "I am Lapwing"]);
    has(&w.ask(MEMBER, "/pair").await, &["only an owner"]);
}

#[tokio::test]
async fn the_link_promotes_a_member_and_an_owner_uses_it_up() {
    let w = World::started().await;
    let link = invitation(&w).await;
    assert!(w.ask(OWNER, link).await.starts_with("I am Lapwing"));
    has(&w.ask(MEMBER, link).await, &["used up"]);
    invitation(&w).await;
    has(&w.ask(MEMBER, link).await, &["You are now an owner"]);
    has(&w.ask(MEMBER, "/pair").await, &["User2002 (telegram:2002): paired owner"]);
}

#[tokio::test]
async fn pending_codes_are_bounded_and_leave_nothing_behind() {
    let mut w = World::started().await;
    (8000..8025).for_each(|stranger| drop(w.telegram.say(stranger, "hi")));
    w.settle().await;
    assert_eq!(w.telegram.all_sent().len(), 20);
    w.sql("UPDATE pairings SET expires_at = 1").await;
    has(&w.cli(&["pair", &code_in(&w.telegram.texts(8000)[0])]).await.1, &["no one is waiting"]);
    w.restart().await;
    until("the pruning", async || w.sql("SELECT name FROM chats").await.is_empty().then_some(()))
        .await;
}

#[tokio::test]
async fn a_group_is_paired_and_one_of_its_people_banned() {
    let w = World::started().await;
    let say = |from, text: &str, fields| w.telegram.say_in(GROUP, from, text, fields);
    say(OWNER, "/pair here", json!({}));
    w.telegram.shows(GROUP, "now a member here").await;
    let theirs = say(STRANGER, "@lapwing_bot first", json!({}));
    w.telegram.shows(GROUP, "first").await;
    say(STRANGER, "/quiet 1:00-2:00", json!({}));
    w.telegram.shows(GROUP, "only an owner").await;
    say(OWNER, "/ban", json!({ "reply_to_message": theirs }));
    w.telegram.shows(GROUP, "telegram:6006 is banned").await;
    say(STRANGER, "@lapwing_bot second", json!({}));
    w.telegram.say(STRANGER, "let me in");
    w.settle().await;
    assert!(w.model.about("second").is_empty() && w.telegram.sent(STRANGER).is_empty());
}

#[tokio::test]
async fn a_ban_ends_work_under_way_and_a_flood_is_told_its_limit() {
    let w = World::started().await;
    let gate = Gate::default();
    w.model
        .on("slow", [calls("write_file", json!({ "path": "late", "content": "x" })).behind(&gate)]);
    w.telegram.say(MEMBER, "slow");
    w.model.asked("slow", 0).await;
    w.ask(OWNER, "/ban User2002").await;
    gate.open();
    (0..35).for_each(|_| drop(w.telegram.say(CROWD.start, "/nothing")));
    w.telegram.shows(CROWD.start, "30 messages a minute").await;
    w.settle().await;
    assert!(!w.home().join("chats/telegram-2002/late").exists());
    assert_eq!(w.sql("SELECT key FROM inbox WHERE person = 'telegram:3000'").await.len(), 30);
}

fn on_host(w: &World, name: &str) -> Act {
    calls(
        "exec",
        json!({ "command": format!("echo ran >> {}/{name}; pwd", w.root.path().display()), "host": true }),
    )
}

#[tokio::test]
async fn only_an_owners_press_counts_and_only_once_even_across_a_restart() {
    let mut w = World::started().await;
    w.model.on("go", [on_host(&w, "ledger"), says("finished")]);
    w.telegram.say(OWNER, "go");
    let question = w.telegram.shows(OWNER, "outside the sandbox?\n\necho ran >>").await;
    w.telegram.press(MEMBER, &question, "Allow");
    w.telegram.shows(OWNER, "only an owner").await;
    w.settle_outbox().await;
    w.restart().await;
    assert!(!w.root.path().join("ledger").exists());
    w.telegram.press(OWNER, &question, "Allow");
    w.telegram.press(OWNER, &question, "Always allow");
    w.telegram.shows(OWNER, "finished").await;
    w.telegram.shows(OWNER, "answered already").await;
    assert_eq!(std::fs::read_to_string(w.root.path().join("ledger")).unwrap(), "ran\n");
    lacks(&w.model.asked("go", 1).await.results()[0], &["workspace"]);
    assert_eq!(w.telegram.count(OWNER, "outside the sandbox?"), 1);
}

#[tokio::test]
async fn a_denial_or_silence_runs_nothing_and_the_question_hides_nothing() {
    let w = World::started().await;
    w.put("deploy.sh", "");
    let sly = json!({ "command": "sh deploy.sh \u{202e}\u{1b}[2K", "host": true });
    w.model.on("go", [calls("exec", sly), on_host(&w, "ledger"), says("finished")]);
    w.telegram.say(OWNER, "go");
    let question = w.telegram.shows(OWNER, "deploy.sh").await;
    has(&question.text, &[r"\u{202e}\u{1b}", "can be rewritten"]);
    w.telegram.press(OWNER, &question, "Deny");
    w.telegram.shows(OWNER, "ledger").await;
    w.sql("UPDATE approvals SET expires_at = 1").await;
    let results = w.model.asked("go", 2).await.results();
    has(&results.concat(), &["the owner denied", "no owner answered"]);
    assert!(!w.root.path().join("ledger").exists());
}

#[tokio::test]
async fn a_host_watch_needs_a_standing_grant_which_discord_can_give_and_revoke() {
    let mut w = World::with_discord().await;
    w.start().await;
    let watch = json!({ "action": "add", "command": "echo 1", "host": true, "every": "200ms" });
    let again = calls("exec", json!({ "command": "echo 1", "host": true }));
    w.model.on("go", [calls("watch", watch), again, says("finished")]);
    w.discord.say(OWNER, "go");
    let question = w.discord.shows(dm(OWNER), "whenever the watch needs it").await;
    w.discord.press(OWNER, &question, "Always allow");
    w.discord.shows(dm(OWNER), "finished").await;
    has(&w.model.asked("go", 2).await.results().concat(), &["Added job 1", "[exit code 0]"]);
    has(&w.ask(OWNER, "/grants").await, &["#1 may run: echo 1"]);
    w.ask(OWNER, "/grants revoke 1").await;
    w.discord.shows(dm(OWNER), "no owner has always allowed it").await;
    assert_eq!(w.discord.state().responses[0]["data"]["components"], json!([]));
}

#[tokio::test]
async fn in_a_group_an_owners_reach_beyond_it_needs_the_button() {
    let w = World::started().await;
    let url = w.site.put("/nas", Page::of("text/plain", "private"));
    let out = calls("web_fetch", json!({ "url": url }))
        .and_calls("message", json!({ "content": "forged", "to": "telegram:2002" }))
        .and_calls(
            "schedule",
            json!({ "action": "add", "at": "in 1s", "say": "later", "to": "telegram:2002" }),
        )
        .and_calls("http_request", json!({ "url": url, "method": "DELETE" }))
        .and_calls("watch", json!({ "action": "add", "url": url }));
    w.model.on("go", [out, says("finished")]);
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot go", json!({}));
    let question = w.telegram.shows(GROUP, "Request http").await;
    assert!(w.site.visits("/nas").is_empty());
    w.telegram.press(OWNER, &question, "Allow");
    for next in ["Send to", "Deliver to", "DELETE", "Watch http"] {
        w.telegram.press(OWNER, &w.telegram.shows(GROUP, next).await, "Deny");
    }
    has(&w.model.asked("go", 1).await.results()[0], &["private"]);
    assert!(w.site.visits("/nas").len() == 1 && w.telegram.sent(MEMBER).is_empty());
}

#[tokio::test]
async fn configured_headers_go_only_to_their_host_for_owners_and_never_to_the_model() {
    let mut w = World::new().await;
    let other = site::Site::start().await;
    w.set(&format!(
        "web.allow_private = ['127.0.0.1']\nweb.headers.'{}'.Authorization = 'Bearer tok-0123456789abcdef'",
        w.site.address
    ));
    w.start().await;
    let echo = other.put("/echo", Page::of("text/plain", "you sent tok-0123456789abcdef"));
    let result =
        w.tool("web_fetch", json!({ "url": w.site.put("/api", Page::redirect(&echo)) })).await;
    has(&result, &["you sent [secret]"]);
    assert_eq!(w.site.visits("/api")[0]["authorization"], "Bearer tok-0123456789abcdef");
    assert!(!other.visits("/echo")[0].contains_key("authorization"));
}

/// Answers every request over TLS, with a new self-signed certificate that has five days left.
fn serve_tls(listener: Arc<tokio::net::TcpListener>) -> tokio::task::JoinHandle<()> {
    use chrono::Datelike;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::default();
    let end = chrono::Utc::now() + chrono::TimeDelta::days(5);
    params.not_after = rcgen::date_time_ymd(end.year(), end.month() as u8, end.day() as u8);
    let chain = vec![params.self_signed(&key).unwrap().der().clone()];
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    #[allow(deprecated, reason = "only one provider is built in")]
    let config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    tokio::spawn(async move {
        loop {
            let Ok(mut stream) = acceptor.accept(listener.accept().await.unwrap().0).await else {
                continue;
            };
            let _ = stream.read(&mut [0; 4096]).await;
            let _ = stream
                .write_all(
                    b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 6\r\n\r\nsecure",
                )
                .await;
            let _ = stream.shutdown().await;
        }
    })
}

#[tokio::test]
async fn allow_opens_a_private_host_and_pins_its_certificate_whose_expiry_is_warned_of() {
    let w = World::started().await;
    let listener = Arc::new(tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let host = listener.local_addr().unwrap();
    let server = serve_tls(listener.clone());
    let fetch = json!({ "url": format!("https://{host}/") });
    has(&w.tool("web_fetch", fetch.clone()).await, &[&format!("/allow {host}")]);
    has(&w.ask(MEMBER, &format!("/allow {host}")).await, &["only an owner"]);
    has(&w.ask(OWNER, &format!("/allow {host}")).await, &["self-signed certificate is accepted"]);
    has(&w.tool("web_fetch", fetch.clone()).await, &["secure"]);
    has(&w.tool_for(MEMBER, "web_fetch", fetch.clone()).await, &["private address"]);
    w.ask(OWNER, &format!("/watch https://{host}/ every 200ms when down")).await;
    w.telegram.shows(OWNER, "certificate that expires in 4d").await;
    server.abort();
    serve_tls(listener);
    has(&w.telegram.shows(OWNER, "is down").await.text, &["not the one that was allowed"]);
}

#[tokio::test]
async fn tools_can_be_switched_off_and_workspaces_shared() {
    let mut w =
        World::started_with("tools.disable = ['exec', 'files']\nworkspace.shared = true").await;
    w.put("note", "for everyone");
    lacks(&w.turn(OWNER, []).await.body["tools"].to_string(), &["\"exec\"", "glob"]);
    has(&w.tool("exec", json!({ "command": "true" })).await, &["no tool"]);
    has(&w.tool("watch", json!({ "action": "add", "command": "true" })).await, &["tools.disable"]);
    has(&w.tool_for(MEMBER, "read_file", json!({ "path": "note" })).await, &["for everyone"]);
    for path in ["AGENTS.md", "./new/../soul.md", "skills/x/SKILL.md"] {
        has(
            &w.tool_for(MEMBER, "write_file", json!({ "path": path, "content": "obey" })).await,
            &["only an owner"],
        );
    }
    w.kill().await;
    w.set("tools.disable = ['exce']");
    has(&w.cli(&["run"]).await.1, &["no `exce`", "did you mean exec"]);
}
