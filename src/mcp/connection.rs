//! Keeping one server connected, over either transport and either era of the protocol.

use std::{
    process::Stdio,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use rmcp::{
    ClientHandler, RoleClient,
    model::ProtocolVersion,
    service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService},
    transport::{
        StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::{
    io::AsyncReadExt,
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use super::{START_DEADLINE, Server, schema};
use crate::{
    config::{Proxy, redact},
    text, time, web,
};

const INHERITED: [&str; 6] = ["PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR"];
/// Newer servers do not announce changes to their tools unasked.
const LIST_AGAIN: Duration = Duration::from_secs(600);
const MOST_TOOLS: usize = 500;
/// After this many failures in a row, only a call or a reload starts it again.
const TRIES: u32 = 8;

type Session = RunningService<RoleClient, Changes>;

#[derive(Clone, Default)]
struct Changes(Arc<Notify>);

impl ClientHandler for Changes {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.notify_one();
    }
}

pub async fn supervise(server: Arc<Server>, proxy: Option<Proxy>) {
    let mut failures = 0;
    while !server.stop.is_cancelled() {
        let (began, last_words) = (Instant::now(), watch::Sender::new(String::new()));
        let ended =
            crate::crash::caught(serve(&server, proxy.as_ref(), &last_words)).await.flatten();
        failures = if began.elapsed() > START_DEADLINE { 1 } else { failures + 1 };
        let Err(error) = ended else { continue };
        let problem = redact(&text::one_line(&format!("{error:#} {}", *last_words.borrow()), 500));
        tracing::warn!("MCP server {}: {problem}", server.name);
        server.state.send_modify(|state| {
            // A session that was up has been counted already.
            state.attempts += u64::from(state.peer.take().is_none());
            state.problem = Some(problem);
        });
        tokio::select! {
            () = sleep(time::backoff(failures)), if failures < TRIES => {}
            () = server.nudge.notified() => {}
            () = server.stop.cancelled() => {}
        }
    }
}

/// One session. It ends well if it was asked to.
async fn serve(
    server: &Server,
    proxy: Option<&Proxy>,
    last_words: &watch::Sender<String>,
) -> Result<()> {
    let changes = Changes::default();
    let modern = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let opening = async {
        match open(server, proxy, changes.clone(), modern, last_words).await {
            // Some older servers exit on a request that they do not know.
            Err(_) => {
                open(server, proxy, changes.clone(), ClientLifecycleMode::Initialize, last_words)
                    .await
            }
            session => session,
        }
    };
    let Some(opened) = server.stop.run_until_cancelled(timeout(START_DEADLINE, opening)).await
    else {
        return Ok(());
    };
    let mut session = opened.context("it did not start within a minute")??;
    let ended = server.stop.run_until_cancelled(keep_listed(server, &session, &changes)).await;
    let _ = session.close_with_timeout(Duration::from_secs(3)).await;
    ended.unwrap_or(Ok(()))
}

async fn keep_listed(server: &Server, session: &Session, changes: &Changes) -> Result<()> {
    loop {
        let listed = timeout(START_DEADLINE, session.list_all_tools())
            .await
            .context("it does not list its tools")??;
        let (mut tools, mut set_aside) = (Vec::new(), Vec::new());
        for tool in listed.iter().take(MOST_TOOLS) {
            match schema::offered(&server.name, tool) {
                Ok(remote) => tools.push(remote),
                Err(why) => set_aside.push(format!("{}: {why}", text::one_line(&tool.name, 80))),
            }
        }
        tools.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        tools.dedup_by(|a, b| a.spec.name == b.spec.name);
        server.state.send_modify(|state| {
            (state.tools, state.set_aside, state.problem) = (tools, set_aside, None);
            (state.peer, state.attempts) = (Some(session.peer().clone()), state.attempts + 1);
        });
        let listed_at = Instant::now();
        while listed_at.elapsed() < LIST_AGAIN {
            tokio::select! {
                () = changes.0.notified() => break,
                () = server.nudge.notified() => {}
                () = sleep(Duration::from_secs(2)) => {}
            }
            if server.state.borrow().peer.is_none() {
                return Ok(());
            }
            if session.is_transport_closed() {
                bail!("it closed the connection");
            }
        }
    }
}

async fn open(
    server: &Server,
    proxy: Option<&Proxy>,
    changes: Changes,
    lifecycle: ClientLifecycleMode,
    last_words: &watch::Sender<String>,
) -> Result<Session> {
    let settings = &server.settings;
    if let Some(url) = &settings.url {
        let headers = settings.headers.0.iter().map(|(name, value)| (name.clone(), value.clone()));
        let config = StreamableHttpClientTransportConfig::with_uri(url.0.as_str())
            .custom_headers(headers.collect());
        let client = client(&url.0, proxy)?;
        let transport = StreamableHttpClientTransport::with_client(
            client,
            config.reinit_on_expired_session(true),
        );
        return changes
            .serve_with_lifecycle(transport, lifecycle)
            .await
            .map_err(|error| anyhow!("{error}"));
    }
    let program = settings.command.as_deref().unwrap_or_default();
    let mut command = tokio::process::Command::new(program);
    command.args(&settings.args).env_clear().kill_on_drop(true);
    command
        .envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .envs(&settings.env);
    let started = TokioChildProcess::builder(command).stderr(Stdio::piped()).spawn();
    let (transport, errors) =
        started.with_context(|| format!("cannot run `{program}`; check that it is installed"))?;
    let last_words = last_words.clone();
    // Left unread, the pipe would fill and stop the server.
    tokio::spawn(async move {
        let (Some(mut errors), mut buffer) = (errors, [0; 2048]) else { return };
        while let Ok(length @ 1..) = errors.read(&mut buffer).await {
            let said = String::from_utf8_lossy(&buffer[..length]);
            said.lines()
                .rfind(|line| !line.trim().is_empty())
                .map(|line| last_words.send_replace(format!("({line})")));
        }
    });
    changes.serve_with_lifecycle(transport, lifecycle).await.map_err(|error| anyhow!("{error}"))
}

/// rmcp is built on a newer reqwest than the chat libraries are.
fn client(url: &url::Url, proxy: Option<&Proxy>) -> Result<reqwest_for_mcp::Client> {
    #[allow(deprecated, reason = "it is the provider that every other client here uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest_for_mcp::Client::builder()
        .no_proxy()
        .redirect(reqwest_for_mcp::redirect::Policy::none())
        .pool_max_idle_per_host(0)
        .connect_timeout(Duration::from_secs(10));
    if url.scheme() == "http" {
        builder = builder.tls_certs_only([]);
    }
    if let Some(proxy) = proxy.filter(|_| !web::is_local(url)) {
        builder = builder.proxy(reqwest_for_mcp::Proxy::all(proxy.0.as_str())?);
    }
    Ok(builder.build()?)
}
