//! The gateway connection: serenity's shard runner, under supervision.
//!
//! Left to itself the runner resumes without delay or limit, identifies without regard for the
//! daily allowance, and spins without yielding when a socket closes with no code. So each session
//! gets a thread and a runtime of its own, which end with it, and is watched from outside.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use serde::Deserialize;
use serenity::{
    all::{Event, GatewayError, GatewayIntents, Http, OnlineStatus, ShardId, ShardInfo},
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

use super::rest::{BAD_TOKEN, Rest};
use crate::{
    bus::{Bus, Status},
    channels::SendError,
    chat::Platform,
    time,
};

const INTENTS: GatewayIntents = GatewayIntents::GUILDS
    .union(GatewayIntents::GUILD_MESSAGES)
    .union(GatewayIntents::DIRECT_MESSAGES)
    .union(GatewayIntents::MESSAGE_CONTENT);
const NO_INTENT: &str = "the Message Content intent is off. Switch it on under Privileged Gateway \
    Intents on the Bot page of the Developer Portal, and restart";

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
    /// Discord resets the token of a bot that identifies 1,000 times in a day. Its own count
    /// survives our crashes, and the wait comes first, so a crash loop never gets to spend it.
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
    pub events: UnboundedSender<Event>,
    pub interactions: UnboundedSender<Event>,
}

/// Hands on events in gateway order, and returns only when a person has to step in.
pub async fn stay_connected(bus: &Bus, rest: &Rest, events: Events) {
    bus.health.set(Platform::Discord, Status::Starting);
    let mut failures = 0;
    loop {
        let began = Instant::now();
        let error = connect(bus, rest, &events).await;
        failures = if began.elapsed() > SOUND { 1 } else { failures + 1 };
        let wait = match &error {
            SendError::BadToken(why) => return bus.stop_channel(Platform::Discord, why).await,
            SendError::Wait(wait) => *wait,
            _ => time::backoff(failures),
        };
        bus.health.set(Platform::Discord, Status::Failing(error.to_string()));
        sleep(wait.max(IDENTIFY_GAP.saturating_sub(began.elapsed()))).await;
    }
}

/// One session, from its Identify to whatever ends it.
async fn connect(bus: &Bus, rest: &Rest, events: &Events) -> SendError {
    let info: GatewayInfo = match rest.get("gateway/bot").await {
        Ok(info) => info,
        Err(error) => return error,
    };
    let wait = info.session_start_limit.wait();
    if !wait.is_zero() {
        let (left, length) =
            (info.session_start_limit.remaining, time::show_duration(time::from_std(wait)));
        let why =
            format!("only {left} of today's connections (Identify) are left; waiting {length}");
        bus.health.set(Platform::Discord, Status::Failing(why));
        sleep(wait).await;
    }
    let session = Arc::new(Session {
        url: Arc::new(Mutex::new(info.url)),
        token: format!("Bot {}", rest.token.expose()),
        events: events.clone(),
        joined: AtomicBool::new(false),
        responsive: AtomicBool::new(true),
        resume_url: OnceLock::new(),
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
    let fault = tokio::select! {
        fault = ended => fault.ok().flatten(),
        why = session.watch(bus) => {
            session.nudge();
            return SendError::Retry(why.to_owned());
        }
    };
    match fault {
        Some(serenity::Error::Gateway(GatewayError::InvalidAuthentication)) => {
            SendError::BadToken(BAD_TOKEN.to_owned())
        }
        Some(serenity::Error::Gateway(
            GatewayError::DisallowedGatewayIntents | GatewayError::InvalidGatewayIntents,
        )) => SendError::BadToken(NO_INTENT.to_owned()),
        Some(error) => SendError::Retry(format!("cannot reach Discord's gateway: {error}")),
        None => SendError::Retry("Discord's gateway ended the session".to_owned()),
    }
}

struct Session {
    /// serenity locks this before each reconnection, which is how `watch` sees and paces them.
    url: Arc<Mutex<String>>,
    token: String,
    events: Events,
    /// Set by READY and RESUMED.
    joined: AtomicBool,
    /// Set again and again while the session's thread is not spinning.
    responsive: AtomicBool,
    resume_url: OnceLock<String>,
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
        let shard = Shard::new(self.url.clone(), &self.token, info, INTENTS, None).await?;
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
        let collect = move |event: &Event| session.upgrade().map(|it| it.receive(event)).is_some();
        let messenger = self.messenger.get_or_init(|| ShardMessenger::new(&runner));
        messenger.add_collector(CollectorCallback(Box::new(collect)));
        Ok(runner)
    }

    fn receive(&self, event: &Event) {
        if let Event::Ready(ready) = event {
            let _ = self.resume_url.set(ready.ready.resume_gateway_url.clone());
        }
        if let Event::Ready(_) | Event::Resumed(_) = event {
            self.joined.store(true, Relaxed);
        }
        if let Event::Ready(_) | Event::InteractionCreate(_) = event {
            let _ = self.events.interactions.send(event.clone());
        }
        let _ = self.events.events.send(event.clone());
    }

    /// Makes the runner write to its socket. On a closed one that fails, which ends its spinning.
    fn nudge(&self) {
        if let Some(messenger) = self.messenger.get() {
            messenger.set_status(OnlineStatus::Online);
        }
    }

    /// Lets one reconnection through each tick, and returns once the session is beyond saving.
    async fn watch(&self, bus: &Bus) -> &'static str {
        let (mut joining_since, mut tries) = (Some(Instant::now()), 0);
        // The first connection reads the address too.
        while self.messenger.get().is_none()
            && joining_since.is_some_and(|at| at.elapsed() < CONNECT_DEADLINE)
        {
            sleep(TICK / 50).await;
        }
        loop {
            let mut url = self.url.lock().await;
            sleep(TICK).await;
            if self.joined.swap(false, Relaxed) {
                (joining_since, tries) = (None, 0);
                bus.health.set(Platform::Discord, Status::Healthy);
            }
            if tries >= RESUME_TRIES
                || joining_since.is_some_and(|at| at.elapsed() > CONNECT_DEADLINE)
            {
                return "Discord's gateway did not accept the session";
            }
            if !self.responsive.swap(false, Relaxed) {
                self.nudge();
            }
            self.resume_url.get().inspect(|resume_url| url.clone_from(resume_url));
            drop(url);
            // The lock is fair, so it is taken now only if the runner was waiting for it.
            if self.url.try_lock().is_err() {
                tries += 1;
                joining_since.get_or_insert_with(Instant::now);
                bus.health
                    .set(Platform::Discord, Status::Failing("resuming the session".to_owned()));
            }
        }
    }
}
