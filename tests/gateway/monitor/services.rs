//! Requests of one's own, and sources other than pages.

use super::add;
use crate::support::{site::Page, *};

#[tokio::test]
async fn a_request_of_ones_own_is_sent_and_its_secret_is_shown_nowhere() {
    let w = World::started().await;
    let url = w.site.put("/p", Page { status: 401, ..Page::of("text/plain", "ready") });
    let keys = r#"when down status=2xx,401 expect=READY headers="X-Key: k1k1k1k1" body='{"a": 1}'"#;
    lacks(&add(&w, &format!("{url} every 200ms {keys}")).await, &["is down"]);
    let headers = w.site.visits("/p").remove(0);
    assert_eq!([&headers["x-key"], &headers["content-type"]], ["k1k1k1k1", "application/json"]);
    assert_eq!(w.site.state().bodies[0], ("POST".to_owned(), br#"{"a": 1}"#.to_vec()));
    w.site.put("/p", Page { status: 401, ..Page::of("text/plain", "no database for k1k1k1k1") });
    w.telegram
        .shows(OWNER, "is down\nit lacks \"READY\", and reads: no database for [secret]")
        .await;
    has(&w.ask(OWNER, "/jobs explain 1").await, &["x-key: [secret]"]);
    has(&w.ask(OWNER, "/jobs set 1 url=http://127.0.0.1:1/").await, &["secrets for the old host"]);
    lacks(&(w.telegram.texts(OWNER).concat() + &w.log()), &["k1k1k1k1"]);
}

#[tokio::test]
async fn an_accepted_redirect_is_not_followed_and_a_timeout_is_kept() {
    let w = World::started().await;
    let url = w.site.put("/p", Page::redirect("/gone"));
    lacks(&add(&w, &format!("{url} when down status=302")).await, &["is down"]);
    assert!(w.site.visits("/gone").is_empty());
    let url = w.site.put("/slow", Page { gate: Some(Gate::default()), ..Page::status(200) });
    has(&add(&w, &format!("{url} when down timeout=0.3")).await, &["within 0.3 s", "is down"]);
}

/// Answers each question with one address. Returns its port.
async fn dns_server(address: std::sync::Arc<std::sync::Mutex<Option<u8>>>) -> u16 {
    let socket = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let port = socket.local_addr().unwrap().port();
    tokio::spawn(async move {
        let mut query = [0; 512];
        while let Ok((_, sender)) = socket.recv_from(&mut query).await {
            let end = 12 + query[12..].iter().position(|byte| *byte == 0).unwrap() + 5;
            let last = *address.lock().unwrap();
            let code = if last.is_some() { 0x80 } else { 0x83 };
            let head = [query[0], query[1], 0x81, code, 0, 1, 0, last.is_some().into(), 0, 0, 0, 0];
            let record =
                last.map(|last| [0xc0, 12, 0, 1, 0, 1, 0, 0, 1, 0, 0, 4, 203, 0, 113, last]);
            let answer = [&head[..], &query[12..end], record.as_slice().as_flattened()].concat();
            socket.send_to(&answer, sender).await.unwrap();
        }
    });
    port
}

#[tokio::test]
async fn a_dns_record_is_watched_on_a_server_that_the_guard_allows() {
    let w = World::started().await;
    let address = std::sync::Arc::new(std::sync::Mutex::new(Some(7)));
    let server = format!("127.0.0.1:{}", dns_server(address.clone()).await);
    let watch = format!("/watch dns://{server}/club.example every 200ms");
    has(&w.ask(OWNER, &watch).await, &[&format!("/allow {server}")]);
    w.ask(OWNER, &format!("/allow {server}")).await;
    has(&w.ask(MEMBER, &watch).await, &["private address"]);
    has(&w.ask(MEMBER, "/watch dns:localhost").await, &["private name"]);
    has(&w.ask(OWNER, &watch).await, &["Seen now: 203.0.113.7"]);
    *address.lock().unwrap() = Some(9);
    w.telegram.shows(OWNER, "− 203.0.113.7\n+ 203.0.113.9").await;
    *address.lock().unwrap() = None;
    w.telegram.shows(OWNER, "there is no name club.example").await;
}

#[tokio::test]
async fn a_ping_needs_its_whole_host_allowed_and_says_what_the_system_forbids() {
    let w = World::started().await;
    has(&w.ask(OWNER, "/watch ping://127.0.0.1").await, &["typed /allow 127.0.0.1 or"]);
    w.ask(OWNER, "/allow 127.0.0.1").await;
    let answer = w.ask(OWNER, "/watch ping://127.0.0.1").await;
    if answer.contains("may not ping") {
        has(&answer, &["net.ipv4.ping_group_range", "nothing was stored"]);
        return note("left out: this user may not ping");
    }
    has(&answer, &["Added job 1", "it answered in"]);
}

#[tokio::test]
async fn disks_and_requests_of_ones_own_are_for_owners() {
    let w = World::started().await;
    for source in ["disk:/".to_owned(), format!("{} method=POST", w.site.html("/p", "fine"))] {
        has(&w.ask(MEMBER, &format!("/watch {source}")).await, &["only an owner"]);
    }
    has(&w.ask(OWNER, "/watch disk:/no/such/folder").await, &["cannot read /no/such/folder"]);
    let disk = rustix::fs::statvfs(w.home()).unwrap();
    let used = (disk.f_blocks - disk.f_bfree) as f64;
    let answer = add(&w, &format!("disk:{}", w.home().display())).await;
    has(&answer, &["goes above 90"]);
    let read = answer.split("Seen now: ").nth(1).unwrap().split('%').next().unwrap();
    assert!(
        (read.parse::<f64>().unwrap() - 100.0 * used / (used + disk.f_bavail as f64)).abs() < 2.0
    );
}

#[tokio::test]
async fn a_new_expectation_is_tried_at_once_and_an_outage_outlasts_an_edit() {
    let w = World::started().await;
    let watch = format!("{} every 1h when down confirm=1", w.site.html("/p", "fine"));
    add(&w, &watch).await;
    lacks(&add(&w, &format!("{watch} status=2xx,401")).await, &["does the same"]);
    w.ask(OWNER, "/jobs set 1 expect=fin").await;
    w.telegram.shows(OWNER, "it lacks \"fin\"").await;
    w.ask(OWNER, "/jobs set 1 method=POST").await;
    has(&w.ask(OWNER, "/uptime 1").await, &["1 incident"]);
}
