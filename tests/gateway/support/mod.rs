//! The stand-ins, each of which refuses what the real service refuses, and the world around them.

pub mod discord;
pub mod model;
pub mod responses;
pub mod site;
pub mod telegram;
mod wire;
mod world;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

pub use chrono::TimeDelta;
pub use model::{Act, Gate, calls, says};
pub use serde_json::{Value, json};
pub use world::{World, free_address, new_database, scratch};

pub const OWNER: i64 = 1001;
pub const MEMBER: i64 = 2002;
pub const STRANGER: i64 = 6006;
/// Further members.
pub const CROWD: std::ops::Range<i64> = 3000..3020;
pub const GROUP: i64 = -100_500;

/// Only a failing test waits this long, so it can be generous.
const PATIENCE: Duration = Duration::from_secs(90);

/// Waits for `probe` to find something.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub async fn eventually(what: &str, holds: impl Fn() -> bool) {
    until(what, async || holds().then_some(())).await;
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from {text:?}");
    }
}

#[track_caller]
pub fn lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} should not be in {text:?}");
    }
}

/// A stand-in: its address, and the state that it shares with the test.
pub struct Server<S> {
    pub address: SocketAddr,
    state: Arc<Mutex<S>>,
}

impl<S> Clone for Server<S> {
    fn clone(&self) -> Self {
        Self { address: self.address, state: self.state.clone() }
    }
}

impl<S: Default + Send + 'static> Server<S> {
    pub async fn serve(routes: axum::Router<Self>) -> Self {
        use axum::serve::ListenerExt;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let app =
            routes.layer(axum::extract::DefaultBodyLimit::disable()).with_state(server.clone());
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        tokio::spawn(async { axum::serve(listener, app).await });
        server
    }

    pub fn state(&self) -> MutexGuard<'_, S> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

/// A message from the bot, as the chat shows it.
#[derive(Clone, Debug)]
pub struct Sent {
    pub id: i64,
    pub chat: i64,
    pub text: String,
    pub request: Value,
    pub at: Instant,
    /// The name and content of its upload.
    pub file: Option<(String, Vec<u8>)>,
}

/// What a test sees of either chat platform.
pub trait Screen {
    fn all_sent(&self) -> Vec<Sent>;

    fn sent(&self, chat: i64) -> Vec<Sent> {
        self.all_sent().into_iter().filter(|sent| sent.chat == chat).collect()
    }

    fn texts(&self, chat: i64) -> Vec<String> {
        self.sent(chat).into_iter().map(|sent| sent.text).collect()
    }

    fn count(&self, chat: i64, text: &str) -> usize {
        self.texts(chat).iter().map(|shown| shown.matches(text).count()).sum()
    }

    async fn shows(&self, chat: i64, text: &str) -> Sent {
        let find = async || self.sent(chat).into_iter().find(|sent| sent.text.contains(text));
        until(&format!("{text:?} in chat {chat}"), find).await
    }
}

/// A request's JSON, or its form's fields and file.
pub async fn read_request(request: axum::extract::Request) -> (Value, Option<(String, Vec<u8>)>) {
    use axum::extract::{FromRequest, Multipart};
    let kind = request.headers().get("content-type");
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"multipart")) {
        let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap_or_default();
        return (serde_json::from_slice(&body).unwrap_or_default(), None);
    }
    let mut form = Multipart::from_request(request, &()).await.unwrap();
    let mut fields = json!({});
    let mut file = None;
    while let Some(field) = form.next_field().await.unwrap() {
        let name = field.name().unwrap().to_owned();
        let file_name = field.file_name().map(str::to_owned);
        let content = field.bytes().await.unwrap().to_vec();
        match file_name {
            Some(file_name) => file = Some((file_name, content)),
            None => {
                fields[name] = serde_json::from_slice(&content)
                    .unwrap_or(String::from_utf8(content).unwrap().into())
            }
        }
    }
    (fields.get("payload_json").unwrap_or(&fields).clone(), file)
}

pub fn picture(width: u32, height: u32) -> Vec<u8> {
    let mut png = std::io::Cursor::new(Vec::new());
    image::GrayImage::new(width, height).write_to(&mut png, image::ImageFormat::Png).unwrap();
    png.into_inner()
}

/// A response whose connection breaks after its headers.
pub fn broken_response() -> axum::response::Response {
    let fault =
        futures_util::stream::once(async { Err::<String, _>(std::io::Error::other("cut")) });
    axum::response::Response::new(axum::body::Body::from_stream(fault))
}

/// Says something even though the test passes, which `eprintln!` would not.
pub fn note(text: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// For a test that cannot run on this machine. `.ci/run` provides everything, so there it fails.
#[track_caller]
pub fn left_out(why: &str) {
    assert!(std::env::var_os("LAPWING_TEST_EVERYTHING").is_none(), "a test cannot run: {why}");
    note(&format!("left out: {why}"));
}
