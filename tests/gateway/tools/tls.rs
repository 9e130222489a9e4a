//! Which certificates are believed, by each kind of connection.

use std::{net::SocketAddr, sync::Arc};

use axum::{Json, Router, extract::Request, routing::get};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::{
    ServerConfig, SupportedProtocolVersion,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::TlsAcceptor;

use crate::{
    mcp::{
        authority::Authority,
        login::{agree, link},
        server::Mcp,
    },
    support::{discord::dm, site::Page, *},
};

fn params(name: &str) -> CertificateParams {
    CertificateParams::new([name.to_owned()]).unwrap()
}

fn authority(mut params: CertificateParams) -> CertifiedIssuer<'static, KeyPair> {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, format!("CA {}", fastrand::u64(..)));
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// Makes `certificate` the only one in the gateway's system store.
fn install(w: &mut World, certificate: &CertificateDer<'_>) {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let file = w.root.path().join("authorities.pem");
    let body = BASE64_STANDARD.encode(certificate);
    let pem = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
    std::fs::write(&file, pem).unwrap();
    w.env.push(("SSL_CERT_FILE", file.display().to_string()));
}

#[allow(deprecated, reason = "only one provider is built in")]
fn acceptor(
    certificate: CertificateDer<'static>,
    key: &KeyPair,
    version: &'static SupportedProtocolVersion,
) -> TlsAcceptor {
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    let key = rustls::crypto::ring::sign::any_supported_type(&key).unwrap();
    let identity = SingleCertAndKey::from(CertifiedKey::new(vec![certificate], key));
    let config = ServerConfig::builder_with_protocol_versions(&[version]).with_no_client_auth();
    Arc::new(config.with_cert_resolver(Arc::new(identity))).into()
}

fn signed_by(issuer: &CertifiedIssuer<'_, KeyPair>, params: CertificateParams) -> TlsAcceptor {
    let key = KeyPair::generate().unwrap();
    acceptor(params.signed_by(&key, issuer).unwrap().der().clone(), &key, &TLS13)
}

/// Puts TLS in front of a stand-in, and returns the new address.
async fn secured(acceptor: &TlsAcceptor, plain: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let acceptor = acceptor.clone();
    tokio::spawn(async move {
        loop {
            let handshake = acceptor.accept(listener.accept().await.unwrap().0);
            tokio::spawn(async move {
                let mut outer = handshake.await?;
                let mut inner = TcpStream::connect(plain).await?;
                tokio::io::copy_bidirectional(&mut outer, &mut inner).await
            });
        }
    });
    address
}

/// Discord's API, except that it names `socket` as the gateway.
async fn discord_with_gateway(api: String, socket: SocketAddr) -> SocketAddr {
    let limit = json!({ "total": 1000, "remaining": 999, "reset_after": 0, "max_concurrency": 1 });
    let gateway =
        json!({ "url": format!("wss://{socket}"), "shards": 1, "session_start_limit": limit });
    let forward = async move |request: Request| {
        let (head, body) = request.into_parts();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = client.request(head.method, format!("{api}{}", head.uri));
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let response = request.headers(head.headers).body(body).send().await.unwrap();
        (response.status(), response.bytes().await.unwrap())
    };
    let routes = Router::new().route("/api/v10/gateway/bot", get(Json(gateway))).fallback(forward);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async { axum::serve(listener, routes).await });
    address
}

#[tokio::test]
async fn the_systems_authority_is_trusted_by_every_service() {
    let mut w = World::with_discord().await;
    let home = authority(CertificateParams::default());
    install(&mut w, home.der());
    let tls = signed_by(&home, params("127.0.0.1"));
    let site = secured(&tls, w.site.address).await;
    let socket = secured(&tls, w.discord.address).await;
    w.set(&format!(
        "model.base_url = 'https://{}/v1'
         telegram.api_url = 'https://{}'
         discord.api_url = 'https://{}'
         mcp.notes.url = 'https://{}/mcp'
         search.api_url = 'https://{site}'
         web.allow_private = ['{site}']",
        secured(&tls, w.model.address).await,
        secured(&tls, w.telegram.address).await,
        secured(&tls, discord_with_gateway(w.discord.url(), socket).await).await,
        secured(&tls, Mcp::start().await.address).await,
    ));
    w.start().await;
    w.site.put("/", Page::of("text/plain", "four disks"));
    has(&w.tool("web_fetch", json!({ "url": format!("https://{site}/") })).await, &["four disks"]);
    has(&w.tool("web_search", json!({ "query": "disks" })).await, &["No results"]);
    has(&w.tool("notes__count", json!({})).await, &["call 1"]);
    lacks(&w.ask(OWNER, &format!("/allow {site}")).await, &["self-signed"]);
    w.model.on("hello", [says("over TLS")]);
    w.discord.say(OWNER, "hello");
    w.discord.shows(dm(OWNER), "over TLS").await;
}

#[tokio::test]
async fn the_systems_authority_is_trusted_for_a_sign_in() {
    let mut w = World::new().await;
    let home = authority(CertificateParams::default());
    install(&mut w, home.der());
    let server = Authority::start().await;
    let tls = signed_by(&home, params("127.0.0.1"));
    let origin = format!("https://{}", secured(&tls, server.address).await);
    server.state().origin.clone_from(&origin);
    w.set(&format!("mcp.notes.url = '{}'", server.url()));
    w.start().await;
    let link = link(&w).await.replacen(&origin, &format!("http://{}", server.address), 1);
    has(&w.ask(OWNER, &agree(&link).await).await, &["Signed in to notes. Tools ready"]);
}

#[tokio::test]
async fn another_authority_another_name_and_an_expired_certificate_are_refused() {
    let mut w = World::new().await;
    let home = authority(CertificateParams::default());
    install(&mut w, home.der());
    w.set("web.allow_private = ['127.0.0.1']");
    w.start().await;
    let mut expired = params("127.0.0.1");
    expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
    for (tls, expected) in [
        (signed_by(&authority(<_>::default()), params("127.0.0.1")), "SSL_CERT_FILE"),
        (signed_by(&home, params("nas.lan")), "not valid for name"),
        (signed_by(&home, expired), "expired"),
    ] {
        let url = format!("https://{}/", secured(&tls, w.site.address).await);
        has(&w.tool("web_fetch", json!({ "url": url })).await, &["Error", expected]);
    }
    assert!(w.site.visits("/").is_empty());
}

#[tokio::test]
async fn a_self_signed_certificate_in_the_store_is_trusted_for_its_own_name() {
    let mut w = World::new().await;
    let own = authority(params("127.0.0.1"));
    install(&mut w, own.der());
    w.set("web.allow_private = ['127.0.0.1']");
    w.start().await;
    w.site.put("/", Page::of("text/plain", "four disks"));
    let port =
        secured(&acceptor(own.der().clone(), own.key(), &TLS13), w.site.address).await.port();
    let urls =
        ["127.0.0.1", "localhost"].map(|host| json!({ "url": format!("https://{host}:{port}/") }));
    let [named, other] = w.tools("web_fetch", urls).await;
    has(&named, &["four disks"]);
    has(&other, &["not valid for name"]);
}

#[tokio::test]
async fn the_browser_believes_a_certificate_only_once_it_is_allowed() {
    let Some(mut w) = crate::browser::world().await else { return };
    w.set("web.allow_private = ['127.0.0.1']");
    w.start().await;
    crate::browser::shop(&w, 55, "");
    let tls = signed_by(&authority(<_>::default()), params("127.0.0.1"));
    let host = secured(&tls, w.site.address).await;
    let watch = format!("/watch https://{host}/shop render=true");
    has(&w.ask(OWNER, &watch).await, &["unknown authority", "/allow"]);
    assert!(w.site.visits("/shop").is_empty());
    has(&w.ask(OWNER, &format!("/allow {host}")).await, &["certificate is accepted"]);
    has(&w.ask(OWNER, &watch).await, &["Kettle £55"]);
}

/// Without its version field, a certificate that has no extensions is of version 1.
fn version_1(key: &KeyPair) -> CertificateDer<'static> {
    const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];
    let sequence = |content: &[u8]| match u8::try_from(content.len()) {
        Ok(length) => [&[0x30, 0x81, length], content].concat(),
        Err(_) => [&[0x30, 0x82][..], &(content.len() as u16).to_be_bytes(), content].concat(),
    };
    let modern = CertificateParams::default().self_signed(key).unwrap();
    let modern = modern.der();
    let (_, parsed) = x509_parser::parse_x509_certificate(modern).unwrap();
    let signed: &[u8] = parsed.tbs_certificate.as_ref();
    let start = signed.windows(5).position(|bytes| bytes == VERSION_3).unwrap() + 5;
    let signature = &modern[4 + signed.len()..];
    let old = sequence(&[&sequence(&signed[start..]), signature].concat());
    assert_eq!(x509_parser::parse_x509_certificate(&old).unwrap().1.version().0, 0);
    old.into()
}

#[tokio::test]
async fn a_version_1_certificate_can_be_allowed_but_only_with_its_key() {
    let w = World::started().await;
    w.site.put("/", Page::of("text/plain", "four disks"));
    let key = KeyPair::generate().unwrap();
    let certificate = version_1(&key);
    for version in [&TLS12, &TLS13] {
        let host = secured(&acceptor(certificate.clone(), &key, version), w.site.address).await;
        has(&w.ask(OWNER, &format!("/allow {host}")).await, &["certificate is accepted"]);
        let fetched = w.tool("web_fetch", json!({ "url": format!("https://{host}/") })).await;
        has(&fetched, &["four disks"]);

        let wrong_key = acceptor(certificate.clone(), &KeyPair::generate().unwrap(), version);
        let host = secured(&wrong_key, w.site.address).await;
        lacks(&w.ask(OWNER, &format!("/allow {host}")).await, &["certificate is accepted"]);
    }
}

/// Agrees to TLS as PostgreSQL does, and then refuses the login.
async fn postgres_refusing_logins(acceptor: TlsAcceptor) -> SocketAddr {
    const REFUSAL: &[u8] = b"SFATAL\0VFATAL\0C28000\0Mno such role\0\0";
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let mut plain = listener.accept().await.unwrap().0;
            plain.read_exact(&mut [0; 8]).await.unwrap();
            plain.write_all(b"S").await.unwrap();
            let Ok(mut secure) = acceptor.accept(plain).await else { continue };
            let length = secure.read_u32().await.unwrap() as usize;
            secure.read_exact(&mut vec![0; length - 4]).await.unwrap();
            let length = (REFUSAL.len() as u32 + 4).to_be_bytes();
            secure.write_all(&[b"E", &length[..], REFUSAL].concat()).await.unwrap();
            secure.shutdown().await.unwrap();
        }
    });
    address
}

#[tokio::test]
async fn postgresql_is_verified_against_the_systems_authorities() {
    let mut w = World::on_sqlite().await;
    let home = authority(CertificateParams::default());
    let server = postgres_refusing_logins(signed_by(&home, params("127.0.0.1"))).await;
    w.set(&format!("database = 'postgres://ada@{server}/lapwing?sslmode=verify-full'"));
    has(&w.cli(&["status"]).await.1, &["UnknownIssuer"]);
    install(&mut w, home.der());
    has(&w.cli(&["status"]).await.1, &["no such role"]);
}

#[tokio::test]
async fn a_site_that_speaks_only_http2_is_read() {
    let mut w = World::new().await;
    let home = authority(CertificateParams::default());
    install(&mut w, home.der());
    let mut config = ServerConfig::clone(signed_by(&home, params("127.0.0.1")).config());
    config.alpn_protocols = vec![b"h2".to_vec()];
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let site = secured(&Arc::new(config).into(), listener.local_addr().unwrap()).await;
    let version = async |request: Request| format!("{:?}", request.version());
    tokio::spawn(async move { axum::serve(listener, Router::new().fallback(version)).await });
    w.set(&format!("web.allow_private = ['{site}']"));
    w.start().await;
    has(&w.ask(OWNER, &format!("/watch https://{site}/")).await, &["Seen now: HTTP/2.0"]);
}
