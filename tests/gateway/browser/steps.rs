//! Signing in, and staying signed in.

use super::*;

const PASSWORD: &str = "c0rrect-h0rse";

/// A school's site, on which a cookie named `session` shows the mark.
fn school(w: &World, session: &str, mark: &str) -> String {
    w.site.put(
        "/login",
        Page::redirect("/marks").header("set-cookie", &format!("session={session}")),
    );
    w.site.html(
        "/marks",
        &format!(
            "<main></main><script>
             document.querySelector('main').innerHTML = document.cookie.includes('={session}')
               ? '<p id=mark>{mark} for {PASSWORD}</p><form action=/logout><button>Out</button></form>'
               : `<form method=post action=/login><input id=p name=p type=password>
                  <select name=year><option>7<option value=y8>Year 8</select><button>In</button></form>`
             </script>"
        ),
    )
}

fn steps() -> String {
    format!(
        r##"steps=[{{"fill": "#p", "text": "{PASSWORD}"}}, {{"fill": "select", "text": "Year 8"}}, {{"click": "button"}}, {{"wait": "#mark"}}]"##
    )
}

#[tokio::test]
async fn a_watch_signs_in_once_and_again_when_its_session_ends() {
    let Some(mut w) = started().await else { return };
    let url = school(&w, "one", "Biology: B");
    let added = w.ask(OWNER, &format!("/watch {url} select #mark {}", steps())).await;
    has(&added, &["Biology: B for [secret]", "fill #p with [secret]"]);
    assert_eq!(w.site.state().bodies[0].1, format!("p={PASSWORD}&year=y8").as_bytes());
    w.restart().await;
    school(&w, "one", "Biology: A");
    has(&check(&w).await, &["notified", "Biology: A"]);
    assert_eq!(w.site.visits("/login").len(), 1);
    school(&w, "two", "Biology: C");
    has(&check(&w).await, &["notified", "Biology: C"]);
    assert_eq!(["/login", "/logout"].map(|path| w.site.visits(path).len()), [2, 0]);

    w.ask(OWNER, "/jobs explain 1").await;
    let shown = format!("{:?}{}{}", w.telegram.texts(OWNER), w.cli(&["jobs"]).await.1, w.log());
    lacks(&shown, &[PASSWORD]);
    // No other watch has its cookies.
    has(&w.ask(OWNER, &format!("/watch {url} select #mark")).await, &["matches nothing"]);
}

#[tokio::test]
async fn a_failing_step_is_named_with_a_screenshot() {
    let Some(w) = started().await else { return };
    let url = school(&w, "one", "Biology: B");
    let answer = w.ask(OWNER, &format!("/watch {url} {}", steps().replace("button", "#go"))).await;
    has(&answer, &["nothing was stored", "step 3 (click #go) failed", "no such element"]);
    assert_eq!(screenshot(&w).await.width(), 1280);
    let add = json!({ "action": "add", "url": url, "steps": [{ "fill": "button", "text": "x" }] });
    w.settle_outbox().await;
    has(&pictured(&w, "watch", add).await, &["not a field"]);
}

#[tokio::test]
async fn steps_are_for_owners_and_stay_with_their_host() {
    let Some(w) = started().await else { return };
    let url = school(&w, "one", "Biology: B");
    has(&w.ask(MEMBER, &format!("/watch {url} {}", steps())).await, &["only an owner"]);
    has(&w.ask(OWNER, &format!("/watch {url} {}", steps())).await, &["Added"]);
    has(
        &w.ask(OWNER, "/jobs set 1 url=http://other.test").await,
        &["`steps` are secrets for the old host"],
    );
}

#[tokio::test]
async fn a_sign_in_that_is_refused_is_a_failure() {
    let Some(w) = started().await else { return };
    w.site.put("/auth", Page::status(401));
    let page =
        "<h1>Marks</h1><input id=p type=password><button onclick=\"fetch('/auth')\">In</button>";
    let url = w.site.html("/marks", page);
    let steps = r##"steps=[{"fill": "#p", "text": "wrong"}, {"click": "button"}]"##;
    for keys in ["when contains Biology", "select #mark"] {
        let answer = w.ask(OWNER, &format!("/watch {url} {keys} {steps}")).await;
        has(&answer, &["nothing was stored", "did not sign in", "/auth failed (HTTP 401)"]);
        w.settle_outbox().await;
    }
    screenshot(&w).await;
}

#[tokio::test]
async fn enter_sends_a_form_and_its_address_keeps_no_password() {
    let Some(w) = started().await else { return };
    let url = w.site.html("/in", "<form action=/list><input name=p type=password></form>");
    w.site.html("/list", "<li><a href=#a>Maths</a><li><a href=#b>Art</a>");
    let steps = r#"steps=[{"fill": "input", "text": "h0rse!\n"}]"#;
    has(&w.ask(OWNER, &format!("/watch {url} select li when new {steps}")).await, &["2 items"]);
    w.site.html("/list", "<li><a href=#a>Maths</a><li><a href=#b>Art</a><li><a href=#c>Music</a>");
    check(&w).await;
    w.telegram.shows(OWNER, "/list#c").await;
    assert_eq!(w.telegram.count(OWNER, "h0rse"), 0);
}

#[tokio::test]
async fn only_a_step_that_is_optional_or_sets_a_cookie_is_left_out() {
    let Some(w) = started().await else { return };
    let flats = |banner: &str, filter: &str, town: &str| {
        let page = format!(
            "{banner}<button id={filter} onclick=\"list.textContent = '{town}'\">North</button>
             <p id=list>All flats</p><script>document.cookie = 'visitor=1'</script>"
        );
        w.site.html("/flats", &page)
    };
    let url = flats("<button id=ok>Accept</button>", "north", "Leeds");
    let steps = r##"steps=[{"click": "#ok", "optional": true}, {"click": "#north"}]"##;
    has(&w.ask(OWNER, &format!("/watch {url} select #list {steps}")).await, &["Seen now: Leeds"]);
    flats("", "north", "York");
    has(&check(&w).await, &["notified", "York"]);
    flats("", "renamed", "York");
    has(&check(&w).await, &["failed", "step 2 (click #north) failed"]);
}

#[tokio::test]
async fn steps_with_no_equals_sign_are_refused_and_not_repeated() {
    let w = World::started().await;
    for start in ["name Marks steps: ", "select #mark steps ", "when contains A steps = "] {
        let typed = format!("/watch {} {start}{}", w.site.url(), steps().replace("steps=", ""));
        let answer = w.ask(OWNER, &typed).await;
        has(&answer, &["write steps=["]);
        lacks(&answer, &[PASSWORD]);
    }
}
