//! Adding, testing and editing jobs.

use super::operator::signed_in;
use crate::support::*;

#[tokio::test]
async fn test_shows_what_would_be_read_and_stores_nothing() {
    let (w, me) = signed_in().await;
    let url = w.site.html("/", "<p class=price>£55</p>");
    let typed = [("url", &*url), ("select", ".price"), ("when", "below"), ("value", "40")];
    let tried = me.press(&me.open("/jobs/new").await, "Test", &typed).await;
    has(&tried.all(".feedback").concat(), &["Seen now: £55", "Read as the number 55"]);
    assert!(w.sql("SELECT name FROM jobs").await.is_empty());
    let saved = me.press(&tried, "Save", &[]).await;
    assert_eq!(saved.at, "/jobs/1");
    has(&saved.report(), &["Added job 1", "below 40"]);
}

#[tokio::test]
async fn an_error_is_at_its_field_and_what_was_typed_stays() {
    let (w, me) = signed_in().await;
    let url = w.site.html("/", "fine");
    let typed = [("url", &*url), ("name", "\"><b>"), ("timeout", "soon")];
    let refused = me.press(&me.open("/jobs/new").await, "Save", &typed).await;
    assert_eq!(refused.status, 422);
    has(
        &refused.all("details[open] #about-timeout").concat(),
        &["`soon` is not a length", "`10s`, or empty the field"],
    );
    let unread = me.press(&refused, "Test", &[("timeout", "5s"), ("select", ".gone")]).await;
    has(&unread.all("[role=alert]").concat(), &[".gone"]);
    let saved = me.press(&unread, "Save", &[("select", "")]).await;
    assert_eq!(saved.all("h1"), ["\"><b>"]);
    has(&saved.text(), &["timeout: 5s"]);
}

#[tokio::test]
async fn a_reminder_is_added_and_a_task_keeps_its_instructions_through_an_edit() {
    let (w, me) = signed_in().await;
    let form = me.follow(&me.open("/").await, "Add a reminder").await;
    let tried =
        me.press(&form, "Test", &[("say", "Tea\r\nand cake"), ("every", "day 16:00")]).await;
    has(&tried.text(), &["It would run at"]);
    me.press(&me.press(&tried, "Save", &[]).await, "Run now", &[]).await;
    w.telegram.shows(OWNER, "Tea\nand cake").await;
    w.tool("schedule", json!({ "action": "add", "every": "day 8:00", "task": "brief me" })).await;
    for path in ["/jobs/1/edit", "/jobs/2/edit"] {
        has(&me.press(&me.open(path).await, "Save", &[]).await.report(), &["Nothing changed"]);
    }
    let moved = me.press(&me.open("/jobs/2/edit").await, "Save", &[("every", "day 9:00")]).await;
    has(&moved.report(), &["Updated job 2", "09:00", "brief me"]);
}

#[tokio::test]
async fn nothing_that_runs_a_command_or_the_model_can_be_set() {
    let (w, me) = signed_in().await;
    let form = me.open("/jobs/new").await;
    for key in ["command", "fix", "host", "then"] {
        assert!(form.all(&format!("[name={key}]")).is_empty());
        let (action, mut fields) = form.form("Save", &[("url", &w.site.html("/", "fine"))]);
        fields.push((key.to_owned(), "true".to_owned()));
        let refused = me.send(&action, me.post(&action).form(&fields)).await;
        assert_eq!(refused.status, 403);
        has(&refused.text(), &["cannot be set over HTTP"]);
    }
    assert!(w.sql("SELECT name FROM jobs").await.is_empty());
}

#[tokio::test]
async fn no_page_shows_a_watchs_secrets_and_an_edit_keeps_them() {
    let (w, me) = signed_in().await;
    let url = w.site.html("/", "fine").replace("://", "://me:hunter2@");
    w.ask(OWNER, "my key is k3y-value").await;
    let headers = json!({ "X-Key": "k3y-value" });
    w.tool("watch", json!({ "action": "add", "url": url, "headers": headers })).await;
    let steps = json!([{ "fill": "#pin", "text": "q7z1" }]);
    w.tool("watch", json!({ "action": "update", "id": 99, "steps": steps })).await;
    let form = me.open("/jobs/1/edit").await;
    let saved = me.press(&form, "Save", &[("name", "Renamed")]).await;
    let tried = me.press(&form, "Test", &[]).await;
    has(&tried.text(), &["Seen now: fine"]);
    assert_eq!(w.site.visits("/").pop().unwrap()["x-key"], "k3y-value");
    has(&w.sql("SELECT action FROM jobs").await[0], &["hunter2"]);
    for page in [&form, &saved, &tried, &me.open("/").await, &me.open("/conversations/1").await] {
        assert_eq!(page.status, 200);
        lacks(&page.html, &["hunter2", "k3y-value", "q7z1"]);
    }
    super::deliveries::block(&w, OWNER);
    w.telegram.say(OWNER, "repeat k3y-value");
    lacks(&me.open_when("/outbox", "repeat [secret]").await.html, &["k3y-value"]);
    has(&me.open("/?q=hunter2").await.text(), &["No job matches"]);

    let blanked = url.replace("hunter2", "[secret]") + "other";
    let refused = me.press(&form, "Save", &[("url", &blanked)]).await;
    has(&refused.all("#about-url").concat(), &["only stands for a secret"]);
    let other = site::Site::start().await;
    let moved = me.press(&form, "Test", &[("url", &other.html("/", "mine"))]).await;
    has(&moved.all("#about-url").concat(), &["cannot be pointed at another"]);
    assert!(other.visits("/").is_empty());
}

#[tokio::test]
async fn a_form_saves_only_what_was_changed_in_it() {
    let (w, me) = signed_in().await;
    w.ask(OWNER, &format!("/watch {} every 1h headers=\"X-Key: k3y\"", w.site.html("/", "fine")))
        .await;
    let stale = me.open("/jobs/1/edit").await;
    w.ask(OWNER, "/jobs set 1 every=2h tags=rack").await;
    let typed = [("name", "Club site"), ("headers", "x-key: [secret]\nx-new: 1")];
    has(&me.press(&stale, "Save", &typed).await.text(), &["Every 2 hours", "rack"]);
    let visit = w.site.visits("/").pop().unwrap();
    assert_eq!([&visit["x-key"], &visit["x-new"]], ["k3y", "1"]);
    lacks(&me.open("/?q=%22club+site%22").await.text(), &["No job matches"]);

    w.tool("schedule", json!({ "action": "add", "every": "day 8:00", "task": "brief me" })).await;
    let refused = me.press(&me.open("/jobs/2/edit").await, "Save", &[("say", "hello")]).await;
    has(&refused.all("#about-say").concat(), &["would replace its `task`"]);
}

#[tokio::test]
async fn a_diff_that_is_too_long_to_keep_says_how_long_it_was() {
    let (w, me) = signed_in().await;
    let page = |word: &str| -> String {
        (0..3000).map(|line| format!("<p>{word} {line} {}</p>", "x".repeat(90))).collect()
    };
    w.ask(OWNER, &format!("/watch {}", w.site.html("/", &page("old")))).await;
    w.site.html("/", &page("new"));
    w.ask(OWNER, "/jobs run 1").await;
    let shown = me.open_when("/jobs/1", "Of 3000 new lines").await;
    has(&shown.text(), &["Of 3000 removed lines", "+ new 0 ", "− old 0 "]);
}
