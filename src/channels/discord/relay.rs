//! Carries the gateway's WebSocket between serenity and Discord.
//!
//! serenity can only connect directly, and keeps most close codes to itself. So it connects to
//! this relay on the loopback address. The relay connects through `proxy` like any other request,
//! spaces out reconnections, and passes frames on unchanged.

use std::{
    net::Ipv4Addr,
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::{
    StatusCode, Upgraded,
    header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE},
};
use tokio::{
    io::{self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use url::Url;

use super::rest::{BAD_TOKEN, USER_AGENT};
use crate::{channels::SendError, config::Config, sync::lock, text::random_code, web};

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(15);
/// serenity itself reconnects without any delay.
const BEFORE_RECONNECTING: Duration = Duration::from_secs(1);
const LONGEST_REQUEST: u64 = 8 << 10;
const CLOSE_FRAME: u8 = 8;

pub struct Relay {
    /// What serenity is to connect to.
    pub url: String,
    listener: TcpListener,
    /// Other programs on the machine can reach the port, but do not know this.
    path: String,
    /// Discord's address, which is another one for resuming.
    target: Mutex<String>,
    /// Counts the connection on which the session was last joined, and all since.
    connections: AtomicU32,
}

struct Handshake {
    query: String,
    key: String,
}

impl Relay {
    pub async fn open(target: String) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let path = format!("/{}", random_code(24)?);
        let url = format!("ws://{}{path}", listener.local_addr()?);
        Ok(Self { url, listener, path, target: Mutex::new(target), connections: AtomicU32::new(0) })
    }

    pub fn redirect(&self, target: &str) {
        target.clone_into(&mut lock(&self.target));
    }

    /// How many times serenity has connected again since the session was last joined.
    pub fn reconnections(&self) -> u32 {
        self.connections.load(SeqCst).saturating_sub(1)
    }

    pub fn reset_reconnections(&self) {
        self.connections.store(1, SeqCst);
    }

    /// Returns when Discord cannot be reached, or closes the socket for good.
    pub async fn serve(&self, config: &Config) -> SendError {
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((local, _)) => connections.push(self.carry(config, local)),
                    Err(error) => return unreachable(&error.into()),
                },
                Some(ended) = connections.next() => if let Err(fault) = ended { return fault },
            }
        }
    }

    /// A connection that merely breaks is no error here, since serenity then resumes.
    async fn carry(&self, config: &Config, mut local: TcpStream) -> Result<(), SendError> {
        let Ok(Ok(handshake)) = timeout(HANDSHAKE_DEADLINE, self.read_handshake(&mut local)).await
        else {
            return Ok(());
        };
        if self.connections.fetch_add(1, SeqCst) > 0 {
            sleep(BEFORE_RECONNECTING).await;
        }
        let remote = timeout(HANDSHAKE_DEADLINE, self.connect(config, handshake, &mut local)).await;
        let remote =
            remote.context("no answer in time").flatten().map_err(|it| unreachable(&it))?;
        let (mut from_local, to_local) = local.split();
        let (from_remote, mut to_remote) = io::split(remote);
        tokio::select! {
            _ = io::copy(&mut from_local, &mut to_remote) => Ok(()),
            ended = pass_frames(from_remote, to_local) => match ended {
                Ok(why) => Err(SendError::BadToken(why.to_owned())),
                Err(_) => Ok(()),
            },
        }
    }

    async fn read_handshake(&self, local: &mut TcpStream) -> Result<Handshake> {
        let mut lines = BufReader::new(local.take(LONGEST_REQUEST)).lines();
        let request = lines.next_line().await?.context("no request")?;
        let (path, query) =
            request.split(' ').nth(1).and_then(|it| it.split_once('?')).context("no query")?;
        ensure!(path == self.path, "another path");
        let mut key = None;
        while let Some((name, value)) = lines.next_line().await?.unwrap_or_default().split_once(':')
        {
            if name.eq_ignore_ascii_case(SEC_WEBSOCKET_KEY.as_str()) {
                key = Some(value.trim().to_owned());
            }
        }
        Ok(Handshake { query: query.to_owned(), key: key.context("no key")? })
    }

    /// Repeats the handshake to Discord, and its answer to serenity.
    async fn connect(
        &self,
        config: &Config,
        handshake: Handshake,
        local: &mut TcpStream,
    ) -> Result<Upgraded> {
        // This turns ws into http, and wss into https.
        let mut url: Url = lock(&self.target).replacen("ws", "http", 1).parse()?;
        url.set_query(Some(&handshake.query));
        let client = web::service_client(config, &url)?.user_agent(USER_AGENT).http1_only();
        let request = (client.build()?.get(url))
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_VERSION, "13")
            .header(SEC_WEBSOCKET_KEY, handshake.key);
        let response = request.send().await.map_err(|error| anyhow!(web::cause(&error)))?;
        let status = response.status();
        ensure!(status == StatusCode::SWITCHING_PROTOCOLS, "it answered HTTP {status}");
        let accept = response.headers().get(SEC_WEBSOCKET_ACCEPT).context("it is no WebSocket")?;
        let answer = format!(
            "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
             Sec-WebSocket-Accept: {}\r\n\r\n",
            accept.to_str()?
        );
        local.set_nodelay(true)?;
        local.write_all(answer.as_bytes()).await?;
        Ok(response.upgrade().await?)
    }
}

fn unreachable(error: &anyhow::Error) -> SendError {
    SendError::Retry(format!("cannot reach Discord's gateway: {error:#}"))
}

/// Copies frames until one closes the socket for good, and returns why.
async fn pass_frames(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<&'static str> {
    let mut from = BufReader::new(from);
    loop {
        let mut head = vec![from.read_u8().await?, from.read_u8().await?];
        // A server's frames have no mask, so the second byte is only the length (RFC 6455, 5.2).
        let mut length = u64::from(head[1]);
        if length == 126 {
            let extended = from.read_u16().await?;
            head.extend(extended.to_be_bytes());
            length = extended.into();
        } else if length == 127 {
            length = from.read_u64().await?;
            head.extend(length.to_be_bytes());
        }
        if head[0] & 0x0f == CLOSE_FRAME && length >= 2 {
            let code = from.read_u16().await?;
            if let Some(why) = final_close(code) {
                return Ok(why);
            }
            head.extend(code.to_be_bytes());
            length -= 2;
        }
        to.write_all(&head).await?;
        io::copy_buf(&mut (&mut from).take(length), &mut to).await?;
    }
}

/// The cause and the remedy, for a close code after which connecting again would not help.
fn final_close(code: u16) -> Option<&'static str> {
    Some(match code {
        4004 => BAD_TOKEN,
        4010 => "Discord refused the bot's shard as invalid (close code 4010). Update Lapwing",
        4011 => {
            "the bot is in more servers than the 2,500 that one shard may serve (close code 4011), \
             and Lapwing uses only one. Remove it from some, and restart"
        }
        4012 => {
            "Discord no longer serves this version of its API (close code 4012). Update Lapwing"
        }
        4013 | 4014 => {
            "the Message Content intent is off. Switch it on under Privileged Gateway Intents on \
             the Bot page of the Developer Portal, and restart"
        }
        _ => return None,
    })
}
