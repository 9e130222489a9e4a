//! The gateway connection: serenity's shard runner, under supervision.
//!
//! Left to itself the runner resumes without delay or limit, identifies without regard for the
//! daily allowance, and spins without yielding when a socket closes with no code. So each session
//! gets a thread and a runtime of its own, which end with it, and is watched from outside.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{
            AtomicBool,
            Ordering::{Relaxed, SeqCst},
        },
    },
    time::Duration,
};

use serde::Deserialize;
use serenity::{
    all::{GatewayIntents, Http, OnlineStatus, ShardId, ShardInfo},
    gateway::{
        CollectorCallback, Shard, ShardManager, ShardManagerOptions, ShardMessenger, ShardRunner,
        ShardRunnerOptions,
    },
};
use tokio::{
    sync::{Mutex, mpsc::UnboundedSender, oneshot},
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::{backlog, directory::Directory, interactions, relay::Relay, rest::Rest, wire::Event};
use crate::{
    app::App,
    channels::SendError,
    domain::{ChannelStatus, Platform},
    status, time,
};

const INTENTS: GatewayIntents = GatewayIntents::GUILDS
    .union(GatewayIntents::GUILD_MESSAGES)
    .union(GatewayIntents::DIRECT_MESSAGES)
    .union(GatewayIntents::MESSAGE_CONTENT);

const TICK: Duration = Duration::from_secs(1);
const CONNECT_DEADLINE: Duration = Duration::from_secs(20);
const RESUME_TRIES: u32 = 3;
/// Discord's least gap between two Identify calls.
const IDENTIFY_GAP: Duration = Duration::from_secs(5);
/// A session that lasted this long was sound, so its end starts a new count of failures.
const SOUND: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct GatewayInfo {
    url: String,
    session_start_limit: Allowance,
}

#[derive(Deserialize)]
struct Allowance {
    remaining: u64,
    /// Milliseconds.
    reset_after: u64,
}

impl Allowance {
    /// Discord resets the token of a bot that identifies 1,000 times in a day. The wait is based on
    /// Discord's own count and comes before connecting, so even a crash loop cannot reach that
    /// limit.
    fn wait(&self) -> Duration {
        const PLENTY: u64 = 200;
        const RESERVE: u64 = 20;
        match self.remaining {
            PLENTY.. => Duration::ZERO,
            left => Duration::from_millis(self.reset_after / left.saturating_sub(RESERVE).max(1)),
        }
    }
}

/// Interactions go apart, since each must be answered within three seconds.
#[derive(Clone)]
pub struct Events {
    pub directory: Arc<Directory>,
    pub messages: UnboundedSender<backlog::Notice>,
    pub interactions: UnboundedSender<interactions::Notice>,
}

/// Hands on events in gateway order, and returns only when a person has to step in.
pub async fn stay_connected(app: &App, rest: &Rest, events: Events) {
    app.health.set(Platform::Discord, ChannelStatus::Starting);
    let mut failures = 0;
    loop {
        let began = Instant::now();
        let error = connect(app, rest, &events).await;
        failures = if began.elapsed() > SOUND { 1 } else { failures + 1 };
        let wait = match &error {
            SendError::BadToken(why) => {
                return status::stop_channel(app, Platform::Discord, why).await;
            }
            SendError::Wait(wait) => *wait,
            _ => time::backoff(failures),
        };
        app.health.set(Platform::Discord, ChannelStatus::Failing(error.to_string()));
        sleep(wait.max(IDENTIFY_GAP.saturating_sub(began.elapsed()))).await;
    }
}

/// One session, from its Identify to whatever ends it.
async fn connect(app: &App, rest: &Rest, events: &Events) -> SendError {
    let info = rest.get::<GatewayInfo>("gateway/bot").await;
    app.health.set_reachable(Platform::Discord, !info.as_ref().is_err_and(SendError::is_outage));
    let info = match info {
        Ok(info) => info,
        Err(error) => return error,
    };
    let wait = info.session_start_limit.wait();
    if !wait.is_zero() {
        let left = info.session_start_limit.remaining;
        let length = time::show_duration(time::from_std(wait));
        let why =
            format!("only {left} of today's connections (Identify) are left; waiting {length}");
        app.health.set(Platform::Discord, ChannelStatus::Failing(why));
        sleep(wait).await;
    }
    let relay = match Relay::open(info.url).await {
        Ok(relay) => relay,
        Err(error) => return SendError::Retry(format!("cannot open a local port: {error:#}")),
    };
    let session = Arc::new(Session {
        relay,
        token: format!("Bot {}", rest.token.expose()),
        events: events.clone(),
        joined: AtomicBool::new(false),
        responsive: AtomicBool::new(true),
        messenger: OnceLock::new(),
        stop: CancellationToken::new(),
    });
    let _stop = session.stop.clone().drop_guard();
    let (report, ended) = oneshot::channel();
    let theirs = session.clone();
    let thread = std::thread::Builder::new().name("discord".into()).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        report.send(
            runtime.map_err(serenity::Error::from).and_then(|it| it.block_on(theirs.run())).err(),
        )
    });
    if let Err(error) = thread {
        return SendError::Retry(error.to_string());
    }
    let config = app.config();
    let fault = tokio::select! {
        biased;
        fault = session.relay.serve(&config) => fault,
        ended = ended => SendError::Retry(match ended.ok().flatten() {
            Some(error) => format!("cannot reach Discord's gateway: {error}"),
            None => "Discord's gateway ended the session".to_owned(),
        }),
        why = session.watch(app) => SendError::Retry(why.to_owned()),
    };
    session.nudge();
    fault
}

struct Session {
    relay: Relay,
    token: String,
    events: Events,
    /// Set by READY and RESUMED.
    joined: AtomicBool,
    /// Set again and again while the session's thread is not spinning.
    responsive: AtomicBool,
    messenger: OnceLock<ShardMessenger>,
    stop: CancellationToken,
}

impl Session {
    async fn run(self: Arc<Self>) -> serenity::Result<()> {
        let pulse = async {
            while self.stop.run_until_cancelled(sleep(TICK / 2)).await.is_some() {
                self.responsive.store(true, Relaxed);
            }
        };
        tokio::select! {
            ended = async { self.clone().runner().await?.run().await } => ended,
            () = pulse => Ok(()),
        }
    }

    async fn runner(self: Arc<Self>) -> serenity::Result<ShardRunner> {
        let info = ShardInfo { id: ShardId(0), total: 1 };
        let url = Arc::new(Mutex::new(self.relay.url.clone()));
        let shard = Shard::new(url, &self.token, info, INTENTS, None).await?;
        // The runner needs these two. With no token and no address, neither can reach anything.
        let http = Arc::new(Http::new(""));
        let (manager, _) = ShardManager::new(ShardManagerOptions {
            data: Arc::default(),
            event_handlers: Vec::new(),
            raw_event_handlers: Vec::new(),
            shard_index: 0,
            shard_init: 0,
            shard_total: 1,
            ws_url: Arc::default(),
            http: http.clone(),
            intents: INTENTS,
            presence: None,
        });
        // On its way out the runner would otherwise wait five seconds for its own shutdown.
        manager.shutdown_finished(info.id);
        let runner = ShardRunner::new(ShardRunnerOptions {
            data: Arc::default(),
            event_handlers: Vec::new(),
            raw_event_handlers: Vec::new(),
            manager,
            shard,
            http,
        });
        // Handlers each get a task and run out of order; collectors run in the runner's loop.
        let session = Arc::downgrade(&self);
        let collect = move |event: &serenity::all::Event| {
            session.upgrade().map(|it| it.receive(event)).is_some()
        };
        let messenger = self.messenger.get_or_init(|| ShardMessenger::new(&runner));
        messenger.add_collector(CollectorCallback(Box::new(collect)));
        Ok(runner)
    }

    fn receive(&self, event: &serenity::all::Event) {
        let event = match Event::read(event) {
            Ok(Some(event)) => event,
            Ok(None) => return,
            Err(error) => return tracing::warn!("cannot read an event from Discord: {error}"),
        };
        let Events { directory, messages, interactions } = &self.events;
        directory.learn(&event);
        // A send fails only at shutdown.
        match event {
            Event::Ready(ready) => {
                self.relay.redirect(&ready.resume_gateway_url);
                self.note_joined();
                let _ = messages.send(backlog::Notice::Ready);
                let _ = interactions.send(interactions::Notice::Ready(ready.application.id));
            }
            Event::Resumed => self.note_joined(),
            Event::Message(message) => drop(messages.send(backlog::Notice::Message(message))),
            Event::Interaction(it) => {
                drop(interactions.send(interactions::Notice::Interaction(it)))
            }
            Event::Server(_)
            | Event::Role(..)
            | Event::Channel(_)
            | Event::Member(..)
            | Event::Gone(_) => {}
        }
    }

    fn note_joined(&self) {
        self.relay.reset_reconnections();
        self.joined.store(true, SeqCst);
    }

    /// Makes the runner write to its socket. On a closed one that fails, which ends its spinning.
    fn nudge(&self) {
        if let Some(messenger) = self.messenger.get() {
            messenger.set_status(OnlineStatus::Online);
        }
    }

    /// Reports the session's health, and returns once it cannot recover by itself.
    async fn watch(&self, app: &App) -> &'static str {
        let mut joining_since = Some(Instant::now());
        loop {
            sleep(TICK).await;
            if self.joined.swap(false, SeqCst) {
                joining_since = None;
                app.health.set(Platform::Discord, ChannelStatus::Healthy);
            }
            let tries = self.relay.reconnections();
            if tries > RESUME_TRIES
                || joining_since.is_some_and(|at| at.elapsed() > CONNECT_DEADLINE)
            {
                return "Discord's gateway did not accept the session";
            }
            if tries > 0 {
                joining_since.get_or_insert_with(Instant::now);
                // Until the session is back, or a new one finds that requests get through.
                app.health.set_reachable(Platform::Discord, false);
                app.health.set(
                    Platform::Discord,
                    ChannelStatus::Failing("resuming the session".to_owned()),
                );
            }
            if !self.responsive.swap(false, Relaxed) {
                self.nudge();
            }
        }
    }
}
