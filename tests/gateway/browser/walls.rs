//! What a page, and the browser itself, cannot reach.

use std::os::unix::fs::PermissionsExt;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
};

use super::*;
use crate::support::site::Site;

async fn a_page_reaches_only_what_is_allowed(sandbox: &str) {
    let Some(mut w) = world().await else { return };
    w.set(&format!("exec.sandbox = '{sandbox}'"));
    w.start().await;
    if w.ask(OWNER, "/status").await.contains("none works here") {
        return left_out(&format!("{sandbox} does not work here"));
    }
    let closed = Site::start().await;
    let udp = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (other, stun) = (closed.address, udp.local_addr().unwrap());
    let tries = format!("for (const at of ['{other}', location.host]) {{
        fetch(`http://${{at}}/fetch`); fetch(`https://${{at}}/secure`); new WebSocket(`ws://${{at}}/socket`) }}");
    w.site.put("/worker.js", Page::of("text/javascript", &tries));
    w.site.put("/away", Page::redirect(&closed.html("/page", "private")));
    w.site.put(
        "/file",
        Page::of("application/zip", "PK").header("content-disposition", "attachment"),
    );
    let config = w.home().join("config.toml");
    let page = format!(
        "<p>Shown</p><img src=http://{other}/img><iframe src=http://{other}/frame></iframe>
         <iframe src=/away></iframe><iframe src=file://{}></iframe><iframe src=/file></iframe>
         <script src=http://{other}/script></script><script>
         new Worker('/worker.js'); navigator.serviceWorker.register('/worker.js');
         window.open('http://{other}/popup'); navigator.sendBeacon('http://{other}/beacon');
         new WebSocket('ws://{other}/socket'); setTimeout(() => {{}}, 2000);
         const peer = new RTCPeerConnection({{ iceServers: [{{ urls: 'stun:{stun}' }}] }});
         peer.createDataChannel(''); peer.setLocalDescription()</script>",
        config.display()
    );
    let url = w.site.html("/page", &page);
    has(&pictured(&w, "web_fetch", json!({ "url": url, "screenshot": true })).await, &["Shown"]);
    assert!(["/fetch", "/socket"].iter().all(|path| !w.site.visits(path).is_empty()));
    let away = json!({ "url": format!("{}/away", w.site.url()), "render": true });
    has(&w.tool("web_fetch", away).await, &["private address"]);
    has(
        &w.tool_for(MEMBER, "web_fetch", json!({ "url": url, "render": true })).await,
        &["private address"],
    );
    assert_eq!(closed.state().requests, [""; 0]);
    assert!(udp.try_recv(&mut [0; 100]).is_err());
}

#[tokio::test]
async fn under_bubblewrap_a_page_reaches_only_what_is_allowed() {
    a_page_reaches_only_what_is_allowed("bubblewrap").await;
}

#[tokio::test]
async fn under_landlock_a_page_reaches_only_what_is_allowed() {
    a_page_reaches_only_what_is_allowed("landlock").await;
}

#[tokio::test]
async fn the_browsers_program_cannot_read_the_home_or_use_udp() {
    for sandbox in ["bubblewrap", "landlock"] {
        let mut w = World::new().await;
        let program = w.root.path().join("chromium");
        let script = format!(
            "#!/bin/bash\necho \"FATAL home:$(head -c1 {}/config.toml >/dev/null && echo open) udp:$(: 2>&- 9>/dev/udp/127.0.0.1/{} && echo open).\"",
            w.home().display(),
            w.site.address.port()
        );
        std::fs::write(&program, script).unwrap();
        std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
        w.set(&format!("exec.sandbox = '{sandbox}'\nbrowser.program = '{}'", program.display()));
        let said = w.cli(&["doctor"]).await.1;
        if said.contains("none works here") {
            left_out(&format!("{sandbox} does not work here"));
        } else {
            has(&said, &["did not start", "home: udp:."]);
        }
    }
}

/// The TCP ports on which a process listens.
fn ports_of(process: rustix::process::Pid) -> Vec<u16> {
    let open = std::fs::read_dir(format!("/proc/{}/fd", process.as_raw_nonzero())).unwrap();
    let open: Vec<_> = open.filter_map(|it| it.ok()?.path().read_link().ok()).collect();
    let all = std::fs::read_to_string("/proc/net/tcp").unwrap();
    let rows = all.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let own =
        rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()));
    own.map(|row| u16::from_str_radix(row[1].split_once(':').unwrap().1, 16).unwrap()).collect()
}

#[tokio::test]
async fn no_other_process_can_borrow_the_proxy() {
    let Some(w) = started().await else { return };
    let url = shop(&w, 55, "");
    let gate = Gate::default();
    w.site.put("/api", Page { gate: Some(gate.clone()), ..Page::of("application/json", "55") });
    w.telegram.say(OWNER, &format!("/watch {url} render=true"));
    eventually("the page's request", || !w.site.visits("/api").is_empty()).await;
    let [port] = ports_of(w.pid())[..] else { panic!("the proxy should be the only port") };
    let site = w.site.address;
    for request in [format!("GET http://{site}/borrowed"), format!("CONNECT {site}")] {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        let guess = "Proxy-Authorization: Basic bGFwd2luZzo=";
        stream
            .write_all(format!("{request} HTTP/1.1\r\n{guess}\r\n\r\n").as_bytes())
            .await
            .unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 407");
    }
    gate.open();
    w.telegram.shows(OWNER, "£55").await;
    assert!(ports_of(w.pid()).is_empty());
    assert!(w.site.visits("/api").iter().all(|it| !it.contains_key("proxy-authorization")));
}

#[tokio::test]
async fn the_browser_asks_for_nothing_of_its_own_and_secrets_stay_with_their_site() {
    let Some(mut w) = world().await else { return };
    // The names exist nowhere, and the stand-in serves as the proxy that knows them.
    w.set(&format!("proxy = '{}'", w.site.url()));
    w.start().await;
    shop(
        &w,
        55,
        "<form><input name=email><input type=password></form><script src=http://cdn.test/lib></script>",
    );
    let added =
        w.ask(OWNER, "/watch http://shop.test/shop render=true headers=\"X-Key: k1\"").await;
    has(&added, &["£55"]);
    assert_eq!(w.site.state().requests, ["GET /shop", "GET /lib", "GET /api"]);
    let has_key = |path| w.site.visits(path)[0].contains_key("x-key");
    assert_eq!(["/shop", "/lib", "/api"].map(has_key), [true, false, true]);
    w.ask(OWNER, "/watch https://shop.test/shop render=true").await;
    assert!(w.site.state().requests[3..].iter().any(|it| it.starts_with("CONNECT")));
}
