//! The dashboard in a real browser. Without one these are left out with a word, except in CI.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use axum::{
    extract::{Request, State},
    response::Response,
    serve::Listener,
};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{
    TOKEN,
    chromium::{Chromium, DESKTOP, PHONE, PUBLIC_NAME},
    client,
    furnished::{furnished, pages},
    operator::{copy_the_first_job, signed_in},
    serving,
};
use crate::support::*;

async fn sign_in(tab: &mut Chromium, url: &str) {
    tab.open(url).await;
    tab.fill("The token, from http.token in the config", TOKEN).await;
    tab.enter().await;
}

#[tokio::test]
async fn by_keyboard_on_a_phone_a_watch_is_tested_added_edited_found_and_paused_by_tag() {
    let Some(mut tab) = Chromium::start(PHONE).await else { return };
    let (w, url) = serving().await;
    w.ask(OWNER, "/remind in 1h tea").await;
    sign_in(&mut tab, &url).await;
    tab.press("Add a watch").await;
    tab.fill("url", &w.site.html("/kettle", "<p class=price>£55</p>")).await;
    tab.fill("name", "Kettle").await;
    tab.fill("when", "below").await;
    tab.fill("value", "cheap").await;
    tab.fill("select", ".price").await;
    tab.press("Test").await;
    assert_eq!(tab.eval("document.activeElement.name").await, "value");
    tab.tab_to("select").await;
    tab.fill("value", "40").await;
    tab.press("Test").await;
    has(&tab.text().await, &["Read as the number 55"]);
    tab.press("Save").await;
    has(&tab.text().await, &["Added job 2 (Kettle)"]);
    tab.toggle("Close").await;
    lacks(&tab.text().await, &["Added job"]);

    tab.press("Edit").await;
    tab.fill("tags", "shop").await;
    tab.enter().await;
    has(&tab.text().await, &["Updated job 2", "below 40", "tagged shop"]);
    tab.press("Jobs").await;
    tab.fill("Search jobs", "kett").await;
    tab.enter().await;
    has(&tab.text().await, &["Kettle", "All\n1"]);
    tab.fill("Tag", "shop").await;
    tab.press("Search").await;
    tab.press("Pause all").await;
    has(&tab.text().await, &["Paused 1 job"]);
    has(&tab.address().await, &["q=kett", "tag=shop"]);
    assert_eq!(w.sql("SELECT state FROM jobs ORDER BY id").await, ["active", "paused"]);

    tab.press("Sign out").await;
    tab.open(&format!("{url}/jobs/2")).await;
    lacks(&tab.text().await, &["Kettle"]);
    assert!(w.sql("SELECT digest FROM sessions").await.is_empty());
}

#[tokio::test]
async fn a_tap_far_down_a_list_stays_there_with_its_result_in_view() {
    let Some(mut tab) = Chromium::start(PHONE).await else { return };
    let (w, me) = signed_in().await;
    me.add(&[("url", &w.site.html("/", "fine"))]).await;
    copy_the_first_job(&w, 120).await;
    sign_in(&mut tab, &format!("{}/?q=copy&skip=50", me.url)).await;
    let before = tab.tap("Pause Copy 088").await;
    let after = tab.eval("scrollY").await.as_f64().unwrap();
    assert!(before > 1000.0 && (after - before).abs() < 150.0, "from {before} to {after}");
    let at_the_bottom = "document.elementFromPoint(60, innerHeight - 45).innerText";
    has(tab.eval(at_the_bottom).await.as_str().unwrap(), &["Paused job", "Copy 088"]);
    tab.check_usable(PHONE.0).await;
}

#[tokio::test]
async fn every_page_suits_a_thumb_and_has_a_dark_mode() {
    let Some(mut tab) = Chromium::start(PHONE).await else { return };
    let (_w, me) = furnished().await;
    tab.open(&me.url).await;
    tab.check_usable(PHONE.0).await;
    sign_in(&mut tab, &me.url).await;
    for (_, path) in pages(&me).await {
        tab.open(&format!("{}{path}", me.url)).await;
        tab.check_usable(PHONE.0).await;
    }
    for (scheme, is_dark) in [("light", false), ("dark", true)] {
        tab.prefer(scheme).await;
        let red = r"+getComputedStyle(document.body).backgroundColor.match(/\d+/)";
        assert_eq!(tab.eval(red).await.as_u64().unwrap() < 128, is_dark);
    }
}

#[tokio::test]
async fn a_page_on_another_port_cannot_press_a_button_with_the_browsers_cookie() {
    let Some(mut tab) = Chromium::start(DESKTOP).await else { return };
    let (w, url) = serving().await;
    w.ask(OWNER, "/remind in 1h tea").await;
    sign_in(&mut tab, &url).await;
    let proof = tab.eval("document.querySelector('[name=proof]').value").await;
    let form = format!(
        "<form method=post action={url}/do><input name=id value=1><input name=proof value={proof}>
         <button name=verb value=remove>Win</button></form>"
    );
    tab.open(&w.site.html("/", &form)).await;
    tab.tap("Win").await;
    has(&tab.text().await, &["comes from another site"]);
    assert_eq!(w.sql("SELECT state FROM jobs").await, ["active"]);
}

struct Https(TcpListener, TlsAcceptor);

impl Listener for Https {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, from) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, from);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// Where it forwards to, and whether it keeps the `Host` header, as Caddy does and nginx does not.
type Upstream = (SocketAddr, bool);

async fn forward(State((to, keeps_host)): State<Upstream>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    if !keeps_host {
        parts.headers.remove("host");
    }
    let request = client().request(parts.method, format!("http://{to}{}", parts.uri));
    let body = axum::body::to_bytes(body, 1 << 20).await.unwrap();
    let answer = request.headers(parts.headers).body(body).send().await.unwrap();
    Response::from(answer).map(axum::body::Body::new)
}

/// Returns its public address.
#[allow(deprecated, reason = "only one provider is built in")]
async fn reverse_proxy(upstream: Upstream) -> String {
    let made = rcgen::generate_simple_self_signed([PUBLIC_NAME.to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()).into();
    let config = ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let routes = axum::Router::new().fallback(forward).with_state(upstream);
    tokio::spawn(async { axum::serve(Https(listener, Arc::new(config).into()), routes).await });
    format!("https://{PUBLIC_NAME}:{port}")
}

#[tokio::test]
async fn it_works_behind_an_https_reverse_proxy() {
    let Some(mut tab) = Chromium::start(PHONE).await else { return };
    tab.call("Security.setIgnoreCertificateErrors", json!({ "ignore": true })).await;
    for keeps_host in [true, false] {
        let address = free_address();
        let public = reverse_proxy((address, keeps_host)).await;
        let http = format!(
            "http = {{ listen = '{address}', token = '{TOKEN}', public_url = '{public}' }}"
        );
        let w = World::started_with(&http).await;
        w.ask(OWNER, "/watch push name Orders").await;
        sign_in(&mut tab, &format!("{public}/jobs/1?period=7d")).await;
        has(&tab.text().await, &["Orders", &format!("{public}/hook/")]);
        let cookie = tab.call("Network.getCookies", json!({})).await["cookies"][0].take();
        assert_eq!([&cookie["secure"], &cookie["httpOnly"]], [true, true]);
        tab.tap("Pause").await;
        assert_eq!(tab.address().await, format!("{public}/jobs/1?period=7d#job"));
        has(&tab.text().await, &["Paused job 1"]);
        tab.tap("Sign out").await;
        assert_eq!(tab.address().await, format!("{public}/login"));
        assert_eq!(tab.call("Network.getCookies", json!({})).await["cookies"], json!([]));
    }
}

#[tokio::test]
#[ignore = "takes pictures of every page, to be looked at"]
async fn take_screenshots() {
    let mut tab = Chromium::start(DESKTOP).await.unwrap();
    let (_w, me) = furnished().await;
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
    std::fs::create_dir_all(&folder).unwrap();
    let take = async |tab: &mut Chromium, name: &str| {
        for (screen, size) in [("desktop", DESKTOP), ("phone", PHONE)] {
            tab.resize((size.0, 200)).await;
            let height = tab.eval("document.documentElement.scrollHeight").await.as_u64().unwrap();
            tab.resize((size.0, height.clamp(400, 1800) as u32)).await;
            for scheme in ["light", "dark"] {
                tab.prefer(scheme).await;
                tab.screenshot(&folder.join(format!("{name}-{screen}-{scheme}.png"))).await;
            }
        }
    };
    tab.open(&me.url).await;
    take(&mut tab, "login").await;
    sign_in(&mut tab, &me.url).await;
    for (name, path) in pages(&me).await {
        tab.open(&format!("{}{path}", me.url)).await;
        take(&mut tab, name).await;
    }
    tab.open(&format!("{}/jobs/2/edit", me.url)).await;
    tab.tap("Test").await;
    take(&mut tab, "tested").await;
    tab.tap("Save").await;
    take(&mut tab, "result").await;
    note(&format!("The pictures are in {}", folder.display()));
}
