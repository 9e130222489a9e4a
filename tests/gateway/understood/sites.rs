//! Sites with odd manners, and faults that are not theirs.

use std::{
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{watch, without_a_model};
use crate::support::{site::Page, *};

/// Answers each request with these bytes and never closes. Returns its address, and how many
/// connections it has had.
async fn raw_site(response: &'static str) -> (String, Arc<AtomicUsize>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let connections = Arc::new(AtomicUsize::new(0));
    let counter = connections.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            counter.fetch_add(1, Ordering::SeqCst);
            tokio::spawn(async move {
                while stream.read(&mut [0; 4096]).await.is_ok_and(|length| length > 0) {
                    let _ = stream.write_all(response.as_bytes()).await;
                }
            });
        }
    });
    (url, connections)
}

#[tokio::test]
async fn cookies_follow_a_long_chain_of_redirects_and_requests_say_what_they_want() {
    let w = World::started_with("web = { language = 'de', contact = 'me@example.org' }").await;
    let start = w.site.put("/0", Page::redirect("/1").header("set-cookie", "seen=1; Path=/"));
    (1..20).for_each(|hop| {
        drop(w.site.put(&format!("/{hop}"), Page::redirect(&format!("/{}", hop + 1))))
    });
    w.site.html("/20", r#"{"state": "green"}"#);
    has(&w.ask(OWNER, &format!("/watch {start} select $.state")).await, &["Seen now: green"]);
    let headers = &w.site.visits("/20")[0];
    assert_eq!(headers["cookie"], "seen=1");
    assert_eq!(headers["accept-language"], "de");
    has(headers["accept"].to_str().unwrap(), &["application/json, "]);
    has(headers["user-agent"].to_str().unwrap(), &["; +me@example.org)"]);
}

#[tokio::test]
async fn every_member_of_a_gzip_body_is_read() {
    let w = without_a_model().await;
    let member = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let page = Page::of("text/html", [member("<p>first</p>"), member("<p>second</p>")].concat());
    let url = w.site.put("/p", page.header("content-encoding", "gzip"));
    has(&watch(&w, &url).await, &["Seen now: first second"]);
    assert_eq!(w.site.visits("/p")[0]["accept-encoding"], "gzip, br");
}

#[tokio::test]
async fn sloppy_headers_are_read_and_a_down_check_takes_only_them_on_a_new_connection() {
    let w = World::started_with("web.allow_private = ['127.0.0.1']").await;
    let sloppy = "HTTP/1.1 200 OK\r\nServer : old\r\nnot a header\r\nX: a\r\n b\r\nContent-Length: 4\r\n\r\nopen";
    has(&w.ask(OWNER, &format!("/watch {}", raw_site(sloppy).await.0)).await, &["Seen now: open"]);
    let (endless, _) = raw_site("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n").await;
    has(&w.ask(OWNER, &format!("/watch {endless} when down")).await, &["it answered in"]);
    let (empty, connections) = raw_site("HTTP/1.1 204 No Content\r\n\r\n").await;
    watch(&w, &format!("{empty} when down")).await;
    eventually("a connection for each check", || connections.load(Ordering::SeqCst) > 3).await;
}

#[tokio::test]
async fn a_long_retry_after_is_told_at_once_and_kept() {
    let w = without_a_model().await;
    watch(&w, &w.site.html("/p", "open")).await;
    w.site.put("/p", Page::status(429).header("retry-after", "3600"));
    has(&w.telegram.shows(OWNER, "is broken for now").await.text, &["429", "a wait of 1h"]);
    let wait = w.sql("SELECT CAST((next_at - created_at) / 60000 AS TEXT) FROM jobs").await;
    assert_eq!(wait, ["60"]);
    has(&w.ask(OWNER, "/jobs explain 1").await, &["1 of the last "]);
    w.site.html("/p", "open");
    w.skip(TimeDelta::minutes(61));
    w.telegram.shows(OWNER, "works again").await;
}

#[tokio::test]
async fn a_login_page_breaks_a_watch_on_content_and_is_up() {
    let w = without_a_model().await;
    let url = w.site.html("/marks", "<p>Art: A</p>");
    watch(&w, &url).await;
    w.site.html("/door", "<h1>Hello</h1><form><input type=password></form>");
    w.site.put("/marks", Page::redirect("/door?next=secret"));
    let notice = w.telegram.shows(OWNER, "is broken").await.text;
    has(&notice, &[&format!("a login page, {}/door\n", w.site.url())]);
    assert_eq!(w.telegram.count(OWNER, "changed"), 0);
    lacks(&watch(&w, &format!("{url} when down")).await, &["is down"]);
}

#[tokio::test]
async fn a_missing_program_breaks_the_watch_and_is_no_outage() {
    let w = World::started().await;
    w.put("probe", "true");
    let add = json!({ "action": "add", "command": "sh ./probe", "when": "down", "every": "150ms" });
    w.tool("watch", add).await;
    w.put("probe", "no-such-program");
    has(&w.telegram.shows(OWNER, "cannot be checked").await.text, &["no-such-program"]);
    w.put("probe", "true");
    w.telegram.shows(OWNER, "is checked again").await;
    assert_eq!(w.telegram.count(OWNER, "is down"), 0);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_machine_with_no_descriptors_calls_no_site_down() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
    let w = World::started_on_sqlite().await;
    watch(&w, &format!("{} when down", w.site.html("/p", "open"))).await;
    w.site.visited("/p", 3).await;
    let usual = getrlimit(Resource::Nofile);
    prlimit(Some(w.pid()), Resource::Nofile, Rlimit { current: Some(3), ..usual }).unwrap();
    let unchecked = "SELECT detail FROM runs WHERE detail LIKE '%this machine cannot open%'";
    until("checks that were not made", async || (w.sql(unchecked).await.len() >= 3).then_some(()))
        .await;
    prlimit(Some(w.pid()), Resource::Nofile, usual).unwrap();
    w.telegram.shows(OWNER, "is checked again").await;
    assert_eq!(w.telegram.count(OWNER, "is down"), 0);
}

#[tokio::test]
async fn a_push_that_cannot_be_read_is_answered_503() {
    let address = free_address();
    let w = World::started_with(&format!(
        "http = {{ listen = '{address}', token = '{}' }}",
        "t".repeat(32)
    ))
    .await;
    let answer = w.ask(OWNER, "/watch push select $.tag").await;
    let hook = answer.split_whitespace().find(|word| word.contains("/hook/")).unwrap();
    for (body, status, said) in [
        ("{\"tag\": ", 503, "not JSON"),
        ("{}", 200, "matches nothing"),
        ("{\"tag\": 2}", 200, "ok"),
    ] {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let response = client.post(hook).body(body).send().await.unwrap();
        assert_eq!(response.status(), status, "{body}");
        has(&response.text().await.unwrap(), &[said]);
    }
    w.telegram.shows(OWNER, "was called\n2").await;
    has(&w.ask(OWNER, "/jobs explain 1").await, &["a call was ignored: `$.tag` matches nothing"]);
}
