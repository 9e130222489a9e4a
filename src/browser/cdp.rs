//! The Chrome DevTools Protocol over a pipe: JSON messages that each end in a NUL.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    sync::{mpsc, oneshot},
};
use tokio_util::sync::CancellationToken;

use crate::{capacity, failpoints, sync::lock};

const LARGEST_MESSAGE: u64 = 48 << 20;
/// A browser that takes longer over its own affairs has hung.
const ANSWERS_WITHIN: Duration = Duration::from_secs(20);

type Reply = Result<Box<RawValue>, String>;

pub struct Cdp {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    last_id: AtomicU64,
    callers: Mutex<HashMap<u64, oneshot::Sender<Reply>>>,
    /// By session.
    listeners: Mutex<HashMap<String, mpsc::UnboundedSender<Event>>>,
    why_ended: OnceLock<String>,
    pub ended: CancellationToken,
}

pub struct Event {
    pub method: String,
    params: Box<RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incoming {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<Refusal>,
    session_id: Option<String>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

impl Event {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.params.get())
            .with_context(|| format!("the browser's {} cannot be read", self.method))
    }
}

impl Cdp {
    pub fn over(pipe: UnixStream) -> Arc<Self> {
        let (outgoing, mut to_write) = mpsc::unbounded_channel::<Vec<u8>>();
        let cdp = Arc::new(Self {
            outgoing,
            last_id: AtomicU64::new(0),
            callers: Mutex::default(),
            listeners: Mutex::default(),
            why_ended: OnceLock::new(),
            ended: CancellationToken::new(),
        });
        let own = cdp.clone();
        tokio::spawn(async move {
            let (reader, mut writer) = pipe.into_split();
            let write = async {
                while let Some(message) = to_write.recv().await {
                    writer.write_all(&message).await.context("the browser has quit")?;
                }
                Ok(())
            };
            let both = async { tokio::try_join!(own.receive(reader), write) };
            if let Some(Err(why)) = own.ended.run_until_cancelled(both).await {
                own.end(why.to_string());
            }
        });
        cdp
    }

    async fn receive(&self, pipe: impl AsyncRead + Unpin) -> Result<()> {
        let mut pipe = BufReader::new(pipe);
        loop {
            let mut message = Vec::new();
            let read = (&mut pipe).take(LARGEST_MESSAGE).read_until(0, &mut message).await;
            let size = read.context("the browser has quit")?;
            ensure!(
                (size as u64) < LARGEST_MESSAGE,
                "a page made the browser send more than {} MB at once",
                LARGEST_MESSAGE >> 20
            );
            ensure!(message.pop() == Some(0), "the browser has quit");
            let message = capacity::off_thread_if_large(size, || serde_json::from_slice(&message));
            self.hand_over(message.context("the browser does not speak Chromium's protocol")?);
        }
    }

    /// Whoever was waiting for it may have gone.
    fn hand_over(&self, message: Incoming) {
        if let Some(caller) = message.id.and_then(|id| lock(&self.callers).remove(&id)) {
            let refusal = || message.error.map(|it| it.message).unwrap_or_default();
            let _ = caller.send(message.result.ok_or_else(refusal));
        } else if let (Some(session), Some(method), Some(params)) =
            (message.session_id, message.method, message.params)
            && let Some(listener) = lock(&self.listeners).get(&session)
        {
            let _ = listener.send(Event { method, params });
        }
    }

    /// Fails every call from now on, and has the browser killed.
    pub fn end(&self, why: impl Into<String>) {
        self.why_ended.get_or_init(|| why.into());
        self.ended.cancel();
    }

    pub fn why_ended(&self) -> Option<&str> {
        self.why_ended.get().map(String::as_str)
    }

    pub fn listen(&self, session: &str) -> mpsc::UnboundedReceiver<Event> {
        let (sender, events) = mpsc::unbounded_channel();
        let mut listeners = lock(&self.listeners);
        listeners.retain(|_, it| !it.is_closed());
        listeners.insert(session.to_owned(), sender);
        events
    }

    /// Sends a command whose answer does not matter.
    pub fn tell(&self, session: Option<&str>, method: &str, params: Value) {
        self.send(self.next_id(), session, method, params);
    }

    /// Asks a page. That may be busy for ever, so the caller sets the deadline.
    pub async fn ask_page<T: DeserializeOwned>(
        &self,
        session: &str,
        method: &str,
        params: Value,
    ) -> Result<T> {
        self.call(Some(session), method, params).await
    }

    /// Asks the browser itself.
    pub async fn ask<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T> {
        self.or_end(self.call(None, method, params)).await
    }

    /// Waits for an answer that no site can delay, and ends the browser if it does not come.
    pub async fn or_end<T>(&self, answer: impl Future<Output = Result<T>>) -> Result<T> {
        let deadline = failpoints::timeout("BROWSER_HANG", ANSWERS_WITHIN);
        let Ok(answer) = tokio::time::timeout(deadline, answer).await else {
            let why = format!("the browser did not answer within {} s", deadline.as_secs());
            self.end(&why);
            bail!(why);
        };
        answer
    }

    async fn call<T: DeserializeOwned>(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
    ) -> Result<T> {
        let id = self.next_id();
        let (sender, reply) = oneshot::channel();
        {
            let mut callers = lock(&self.callers);
            callers.retain(|_, it| !it.is_closed());
            callers.insert(id, sender);
        }
        self.send(id, session, method, params);
        let reply = self.ended.run_until_cancelled(reply).await;
        let reply = reply.with_context(|| self.why_ended().unwrap_or_default().to_owned())??;
        let result = reply.map_err(|why| anyhow!("the browser refused {method}: {why}"))?;
        let read = || serde_json::from_str(result.get());
        capacity::off_thread_if_large(result.get().len(), read)
            .with_context(|| format!("the browser's answer to {method} cannot be read"))
    }

    fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn send(&self, id: u64, session: Option<&str>, method: &str, params: Value) {
        let mut message = json!({ "id": id, "method": method, "params": params });
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        // This fails only once the connection has ended, which a caller learns by waiting.
        let _ = self.outgoing.send(format!("{message}\0").into_bytes());
    }
}
