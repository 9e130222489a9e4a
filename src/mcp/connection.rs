//! Keeping one server connected, over either transport and either era of the protocol.

use std::{
    process::Stdio,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use rmcp::{
    ClientHandler, RoleClient,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService},
    transport::TokioChildProcess,
};
use tokio::{
    io::AsyncReadExt,
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use super::{
    START_DEADLINE, Server, errors, errors::or_empty, http, login::LoginError,
    network::ProxySettings, schema,
};
use crate::{config::redact, text, time};

const INHERITED: [&str; 8] =
    ["PATH", "HOME", "USER", "LANG", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"];
/// Newer servers do not announce changes to their tools unasked.
const LIST_AGAIN: Duration = Duration::from_secs(600);
const MOST_TOOLS: usize = 500;
/// After this many failures in a row, only a call or a reload starts it again.
const TRIES: u32 = 8;

pub type Session = RunningService<RoleClient, Handler>;

#[derive(Clone, Default)]
pub struct Handler {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new("lapwing", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), name)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

pub async fn supervise(server: Arc<Server>, proxy: ProxySettings) {
    let mut failures = 0;
    while !server.stop.is_cancelled() {
        let began = Instant::now();
        let last_words = watch::Sender::new(String::new());
        let ended = crate::crash::caught(serve(&server, &proxy, &last_words)).await.flatten();
        failures = if began.elapsed() > START_DEADLINE { 1 } else { failures + 1 };
        let Err(error) = ended else { continue };
        let problem = redact(&text::one_line(&format!("{error:#} {}", *last_words.borrow()), 500));
        tracing::warn!("MCP server {}: {problem}", server.name);
        let needs_login = matches!(error.downcast_ref(), Some(LoginError::Needed { .. }));
        server.state.send_modify(|state| {
            // A session that was up has been counted already.
            state.attempts += u64::from(state.session.take().is_none());
            state.problem = Some(problem);
            state.needs_login = needs_login;
        });
        tokio::select! {
            () = sleep(time::backoff(failures)), if failures < TRIES && !needs_login => {}
            () = server.nudge.notified() => {}
            () = server.stop.cancelled() => {}
        }
    }
}

/// One session. It ends well if it was asked to.
async fn serve(
    server: &Server,
    proxy: &ProxySettings,
    last_words: &watch::Sender<String>,
) -> Result<()> {
    let handler = Handler::default();
    let modern = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let opening = async {
        match open(server, proxy, handler.clone(), modern, last_words).await {
            // Some older servers exit on a request that they do not know.
            Err(_) => {
                open(server, proxy, handler.clone(), ClientLifecycleMode::Initialize, last_words)
                    .await
            }
            session => session,
        }
    };
    let Some(opened) = server.stop.run_until_cancelled(timeout(START_DEADLINE, opening)).await
    else {
        return Ok(());
    };
    let session = Arc::new(opened.context("it did not start within a minute")??);
    if let Some(login) = &server.login {
        login.clear_need().await?;
    }
    let ended = server.stop.run_until_cancelled(keep_listed(server, &session, &handler)).await;
    // A call that still holds the session fails now, and the session closes without being awaited.
    session.cancellation_token().cancel();
    if let Some(mut session) = Arc::into_inner(session) {
        let _ = session.close_with_timeout(Duration::from_secs(3)).await;
    }
    ended.unwrap_or(Ok(()))
}

async fn keep_listed(server: &Server, session: &Arc<Session>, handler: &Handler) -> Result<()> {
    loop {
        let listed = timeout(START_DEADLINE, session.list_all_tools()).await;
        let listed = or_empty(listed.context("it does not list its tools")?).map_err(|error| {
            match errors::login_in_request(&error) {
                Some(error) => anyhow!(error.clone()),
                None => anyhow!("it does not list its tools: {}", errors::of_request(&error)),
            }
        })?;
        let mut tools = Vec::new();
        let mut set_aside = Vec::new();
        for tool in listed.iter().take(MOST_TOOLS) {
            match schema::offered(&server.name, tool) {
                Ok(remote) => tools.push(remote),
                Err(why) => set_aside.push(format!("{}: {why}", text::one_line(&tool.name, 80))),
            }
        }
        if listed.len() > MOST_TOOLS {
            set_aside.push(format!("all tools after the first {MOST_TOOLS}"));
        }
        tools.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
        tools.dedup_by(|a, b| a.spec.name == b.spec.name);
        let info = session.peer_info();
        server.state.send_modify(|state| {
            state.tools = tools;
            state.set_aside = set_aside;
            state.instructions = info.as_ref().and_then(|info| info.instructions.clone());
            state.has_resources = info.is_some_and(|info| info.capabilities.resources.is_some());
            state.problem = None;
            state.needs_login = false;
            state.session = Some(Arc::downgrade(session));
            state.attempts += 1;
        });
        let listed_at = Instant::now();
        while listed_at.elapsed() < LIST_AGAIN {
            tokio::select! {
                () = handler.tools_changed.notified() => break,
                () = server.nudge.notified() => {}
                () = sleep(Duration::from_secs(2)) => {}
            }
            if server.state.borrow().session.is_none() {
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
    proxy: &ProxySettings,
    handler: Handler,
    lifecycle: ClientLifecycleMode,
    last_words: &watch::Sender<String>,
) -> Result<Session> {
    let settings = &server.settings;
    let explain = |error| match errors::login_in_start(&error) {
        Some(error) => anyhow!(error.clone()),
        None => anyhow!(errors::of_start(&error)),
    };
    if let Some(url) = &settings.url {
        let transport = http::transport(&url.0, &settings.headers, proxy, server.login.clone())?;
        return handler.serve_with_lifecycle(transport, lifecycle).await.map_err(explain);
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
    handler.serve_with_lifecycle(transport, lifecycle).await.map_err(explain)
}
