//! Signing in and out, forged requests, and errors.

use super::{
    TOKEN, answer, client,
    operator::{Operator, signed_in},
    serving,
};
use crate::support::*;

#[tokio::test]
async fn signing_out_ends_that_session_on_the_server() {
    let (w, one) = signed_in().await;
    let other = Operator::sign_in(&one.url).await;
    assert_ne!(one.cookie, other.cookie);
    let stored = w.sql("SELECT digest FROM sessions").await;
    assert_eq!(stored.len(), 2);
    lacks(&stored.concat(), &[one.cookie.trim_start_matches("lapwing="), TOKEN]);
    let after = one.press(&one.open("/").await, "Sign out", &[]).await;
    assert_eq!(after.all("h1"), ["Sign in"]);
    assert_eq!([one.open("/").await.status, other.open("/").await.status], [401, 200]);
}

#[tokio::test]
async fn a_session_outlasts_a_restart_but_not_a_month_or_its_token() {
    let (mut w, first) = signed_in().await;
    w.restart().await;
    w.skip(TimeDelta::days(29));
    assert_eq!(first.open("/").await.status, 200);
    w.skip(TimeDelta::days(2));
    assert_eq!(first.open("/").await.status, 401);
    let second = Operator::sign_in(&first.url).await;
    assert_eq!(w.sql("SELECT digest FROM sessions").await.len(), 1);
    assert_eq!(second.open("/").await.status, 200);
    w.set("http.token = 'another-token-0123456789'");
    w.restart().await;
    assert_eq!(second.open("/").await.status, 401);
    w.set(&format!("http.token = '{TOKEN}'"));
    w.restart().await;
    assert_eq!(second.open("/").await.status, 401);
}

#[tokio::test]
async fn signing_in_leads_to_the_page_that_was_asked_for_and_never_to_another_site() {
    let (_w, url) = serving().await;
    let nobody = Operator { url: url.clone(), cookie: "lapwing=guess".to_owned() };
    let asked = nobody.open("/?q=tea&state=paused").await;
    assert_eq!(asked.status, 401);
    let again = nobody.press(&asked, "Sign in", &[("token", "wrong")]).await;
    has(&again.text(), &["That is not the token"]);
    let signed_in = nobody.press(&again, "Sign in", &[("token", TOKEN)]).await;
    assert_eq!(signed_in.at, "/?q=tea&state=paused");
    for next in
        ["//a.invalid", "/\\a.invalid", "/\t/a.invalid", "https://a.invalid", "a", "/\r\nX: y"]
    {
        let form = [("token", TOKEN), ("next", next)];
        let answer = client().post(format!("{url}/login")).form(&form).send().await.unwrap();
        assert_eq!(answer.headers()["location"], "/", "{next}");
        has(answer.headers()["set-cookie"].to_str().unwrap(), &["HttpOnly", "SameSite"]);
    }
}

#[tokio::test]
async fn no_form_can_be_forged() {
    let (w, me) = signed_in().await;
    let other = Operator::sign_in(&me.url).await;
    let url = w.site.html("/", "fine");
    me.add(&[("url", &url), ("name", "Site")]).await;
    let others_proof = other.open("/").await.form("Sign out", &[]).1.remove(0).1;
    for (path, label, typed) in [
        ("/", "Pause Site", None),
        ("/jobs/new", "Save", Some(("url", &*url))),
        ("/jobs/new", "Test", Some(("url", &*url))),
        ("/jobs/1/edit", "Save", Some(("name", "Forged"))),
        ("/", "Sign out", None),
    ] {
        let (action, fields) = me.open(path).await.form(label, typed.as_slice());
        for proof in [None, Some(""), Some(&*others_proof)] {
            let mut forged = fields.clone();
            forged.retain(|(name, _)| name != "proof");
            forged.extend(proof.map(|proof| ("proof".to_owned(), proof.to_owned())));
            assert_eq!(answer(me.post(&action).form(&forged)).await.0, 403, "{label}");
        }
        for origin in ["http://a.invalid", "null", "http://127.0.0.1:1"] {
            let foreign = me.post(&action).header("origin", origin).form(&fields);
            assert_eq!(answer(foreign).await.0, 403, "{label}");
        }
        let unsigned = client().post(format!("{}{action}", me.url)).form(&fields);
        assert_eq!(answer(unsigned).await.0, 401, "{label}");
    }
    assert_eq!(w.sql("SELECT name || ' ' || state FROM jobs").await, ["Site active"]);
    assert_eq!(w.site.visits("/").len(), 1);
    assert_eq!(answer(me.get("/").header("host", "a.invalid")).await.0, 403);
    // The cookie opens pages, and nothing else.
    assert_eq!(answer(me.get("/api/jobs")).await.0, 401);
    let page = me.open("/").await;
    assert_eq!(me.press(&page, "Pause Site", &[("back", "//a.invalid")]).await.at, "/");
}

#[tokio::test]
async fn the_token_itself_opens_pages_and_presses_their_buttons() {
    let (w, url) = serving().await;
    w.ask(OWNER, "/remind in 1h <b>tea</b>").await;
    let get = |path| client().get(format!("{url}{path}")).bearer_auth(TOKEN);
    for path in ["/", "/?skip=40", "/conversations/1", "/outbox", "/usage"] {
        let page = get(path).send().await.unwrap();
        assert_eq!(page.status(), 200, "{path}");
        has(page.headers()["content-security-policy"].to_str().unwrap(), &["default-src 'none'"]);
    }
    let page = answer(get("/jobs/1")).await.1;
    has(&page, &["Says: ⏰ &lt;b&gt;tea"]);
    lacks(&page, &["<b>", TOKEN]);
    let proof = regex::Regex::new(r#"name="proof" value="(\w+)""#).unwrap();
    let proof = &proof.captures(&page).unwrap()[1];
    for (verb, id, status) in [("run", "1", 303), ("run", "9", 404), ("use", "1", 400)] {
        let form = [("verb", verb), ("id", id), ("proof", proof)];
        let press = client().post(format!("{url}/do")).bearer_auth(TOKEN).form(&form);
        assert_eq!(answer(press).await.0, status);
    }
    w.telegram.shows(OWNER, "⏰ <b>tea</b>").await;
}

#[tokio::test]
async fn every_error_is_a_page_with_a_way_back() {
    let (w, me) = signed_in().await;
    me.add(&[("url", &w.site.html("/", "fine"))]).await;
    for (path, status, cause) in [
        ("/jobs/2", 404, "it may have been removed"),
        ("/jobs/two/edit", 404, "no job two"),
        ("/jobs/1?period=soon", 400, "not a period"),
        ("/jobs/1/runs/99", 404, "not kept"),
        ("/jobs/new?kind=cake", 400, "watch or schedule"),
        ("/conversations/99", 404, "no such conversation"),
        ("/conversations/x", 400, "`x`"),
        ("/?skip=-1", 400, "whole number"),
        ("/?state=odd", 400, "wrong, met"),
        ("/nowhere", 404, "no such page"),
        ("/do", 405, "cannot be used"),
    ] {
        let request = me.get(path).header("referer", format!("{}/?q=tea", me.url));
        let page = me.send(path, request).await;
        assert_eq!(page.status, status, "{path}");
        has(&page.text(), &[cause]);
        assert_eq!([page.link("Back").unwrap(), page.link("All jobs").unwrap()], ["/?q=tea", "/"]);
    }
    let malformed = me.send("/do", me.post("/do").form(&[("a", "b")])).await;
    assert_eq!((malformed.status, malformed.link("All jobs").is_some()), (422, true));
    let foreign = me.get("/jobs/2").header("referer", "http://a.invalid/x");
    assert_eq!(me.send("/jobs/2", foreign).await.link("Back"), None);
}

#[tokio::test]
async fn approving_warns_if_the_stranger_becomes_the_owner() {
    let mut w = World::new().await;
    let address = free_address();
    w.set(&format!("http = {{ listen = '{address}', token = '{TOKEN}' }}\ntelegram.owners = []"));
    w.start().await;
    let me = Operator::sign_in(&format!("http://{address}")).await;
    w.ask(STRANGER, "hello").await;
    let page = me.open("/").await;
    has(&page.text(), &["User6006", "becomes the owner"]);
    has(&me.press(&page, "Make owner", &[]).await.report(), &["is now an owner"]);
    w.ask(STRANGER + 1, "hello").await;
    let page = me.open("/").await;
    lacks(&page.text(), &["becomes the owner"]);
    has(&me.press(&page, "Approve", &[]).await.report(), &["is now a member"]);
    w.telegram.shows(STRANGER + 1, "You are in").await;
}
