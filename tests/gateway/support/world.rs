//! One test's stand-ins, home folder and gateway process.

use std::{
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use chrono::{DateTime, Utc};
use rustix::process::{Pid, Signal, kill_process};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use super::{discord::Discord, model::Model, site::Site, telegram::Telegram, *};

pub struct World {
    pub telegram: Telegram,
    pub discord: Discord,
    pub model: Model,
    pub site: Site,
    pub root: tempfile::TempDir,
    pub program: PathBuf,
    pub config: toml::Table,
    pub env: Vec<(&'static str, String)>,
    gateway: Option<Child>,
    log: Arc<Mutex<String>>,
    turns: std::cell::Cell<u32>,
    /// How far the gateway's clock is ahead of the real one.
    skipped: std::cell::Cell<TimeDelta>,
}

impl World {
    /// With Telegram and a model configured, and nothing started.
    /// It is on PostgreSQL if `LAPWING_TEST_POSTGRES` names the folder of a server's socket.
    pub async fn new() -> Self {
        let mut world = Self::on_sqlite().await;
        if let Ok(socket) = std::env::var("LAPWING_TEST_POSTGRES") {
            world.set(&format!("database = '{}'", new_database(&socket).await));
        }
        world
    }

    /// For what only SQLite has.
    pub async fn on_sqlite() -> Self {
        let mut world = Self {
            telegram: Telegram::start().await,
            discord: Discord::start().await,
            model: Model::start().await,
            site: Site::start().await,
            root: scratch(),
            program: std::env::var_os("LAPWING_TEST_PROGRAM")
                .unwrap_or(env!("CARGO_BIN_EXE_lapwing").into())
                .into(),
            config: toml::Table::new(),
            env: Vec::new(),
            gateway: None,
            log: Arc::default(),
            turns: 0.into(),
            skipped: TimeDelta::zero().into(),
        };
        std::fs::create_dir_all(world.workspace()).unwrap();
        world.set(&format!(
            "timezone = 'UTC'
             model = {{ name = 'stand-in', base_url = '{}/v1', api_key = '{}' }}
             search = {{ api_key = '{}', api_url = '{}' }}
             web.allow_private = ['{}']
             schedule.min_interval = '100ms'",
            world.model.url(),
            model::KEY,
            site::BRAVE_KEY,
            world.site.url(),
            world.site.address
        ));
        world.add_channel("telegram", telegram::TOKEN, &world.telegram.url());
        world
    }

    pub async fn started_on_sqlite() -> Self {
        let mut world = Self::on_sqlite().await;
        world.start().await;
        world
    }

    pub async fn started() -> Self {
        Self::started_with("").await
    }

    pub async fn started_with(settings: &str) -> Self {
        let mut world = Self::new().await;
        world.set(settings);
        world.start().await;
        world
    }

    pub async fn with_discord() -> Self {
        let mut world = Self::new().await;
        world.add_channel("discord", discord::TOKEN, &world.discord.url());
        world
    }

    fn add_channel(&mut self, section: &str, token: &str, url: &str) {
        let members: Vec<i64> = CROWD.chain([MEMBER]).collect();
        self.set(&format!(
            "{section} = {{ token = '{token}', api_url = '{url}', owners = [{OWNER}], \
             members = {members:?} }}"
        ));
    }

    /// Adds to the config, for the next start.
    pub fn set(&mut self, settings: &str) {
        for (key, value) in settings.parse::<toml::Table>().unwrap() {
            match (self.config.get_mut(&key), value) {
                (Some(toml::Value::Table(old)), toml::Value::Table(new)) => old.extend(new),
                (_, value) => drop(self.config.insert(key, value)),
            }
        }
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub fn workspace(&self) -> PathBuf {
        self.home().join("workspace")
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.workspace().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// A workspace file's text, or nothing if it is missing.
    pub fn file(&self, path: &str) -> String {
        std::fs::read_to_string(self.workspace().join(path)).unwrap_or_default()
    }

    /// Moves the gateway's clock on, at once and across restarts.
    pub fn skip(&self, length: TimeDelta) {
        self.skipped.set(self.skipped.get() + length);
        let draft = self.root.path().join("clock.new");
        std::fs::write(&draft, self.skipped.get().num_milliseconds().to_string()).unwrap();
        std::fs::rename(draft, self.root.path().join("clock")).unwrap();
    }

    /// Moves the gateway's clock on to the next time that it shows `hour` o'clock in UTC.
    pub fn skip_to(&self, hour: u32) {
        let now: DateTime<Utc> = Utc::now() + self.skipped.get();
        let today = now.date_naive().and_hms_opt(hour, 0, 0).unwrap().and_utc();
        self.skip(if today > now { today - now } else { today + TimeDelta::days(1) - now });
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub async fn logs(&self, text: &str) {
        eventually(&format!("{text:?} in the log"), || self.log().contains(text)).await;
    }

    pub fn save_config(&self) {
        let draft = self.home().join("draft");
        let path = self.home().join("config.toml");
        if !self.config.is_empty() {
            std::fs::write(&draft, self.config.to_string()).unwrap();
            std::fs::rename(draft, path).unwrap();
        }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.save_config();
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.root.path())
            .env("LAPWING_HOME", self.home())
            .env("LAPWING_FAULT_CLOCK", self.root.path().join("clock"))
            .envs(self.env.iter().cloned())
            .current_dir(self.root.path())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        command
    }

    /// Runs a verb to its end. Returns whether it succeeded, and all that it printed.
    pub async fn cli(&self, arguments: &[&str]) -> (bool, String) {
        let done = tokio::time::timeout(PATIENCE, self.command(arguments).output());
        let done = done.await.unwrap().unwrap();
        (done.status.success(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
    }

    /// Starts the gateway without waiting for it.
    pub fn launch(&mut self) {
        self.gateway = Some(self.spawn());
    }

    /// One more process, whose log joins the others'.
    pub fn spawn(&self) -> Child {
        let mut gateway = self.command(&["run"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(gateway.stderr.take().unwrap()).lines();
        let log = self.log.clone();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                *log.lock().unwrap() += &format!("{line}\n");
            }
        });
        gateway
    }

    /// Starts the gateway and waits until its channels have connected.
    pub async fn start(&mut self) {
        let polls = self.telegram.state().polls;
        let identified = self.discord.state().identified;
        self.launch();
        until("the gateway to connect", async || {
            assert_eq!(self.exit_status(), None, "the gateway exited");
            let discord = self.discord.state().identified > identified
                || !self.config.contains_key("discord");
            (discord && self.telegram.state().polls > polls).then_some(())
        })
        .await;
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.gateway.as_ref().unwrap().id().unwrap().try_into().unwrap()).unwrap()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.gateway.as_mut().unwrap().try_wait().unwrap()
    }

    pub async fn exited(&mut self) -> ExitStatus {
        until("the gateway to exit", async || self.exit_status()).await
    }

    pub async fn kill(&mut self) {
        kill_process(self.pid(), Signal::KILL).unwrap();
        assert_eq!(self.exited().await.signal(), Some(9));
    }

    pub async fn terminate(&mut self) -> ExitStatus {
        kill_process(self.pid(), Signal::TERM).unwrap();
        self.exited().await
    }

    pub async fn restart(&mut self) {
        self.kill().await;
        self.start().await;
    }

    /// The first column of a query's rows, as text.
    pub async fn sql(&self, query: &str) -> Vec<String> {
        let file = format!("sqlite://{}", self.home().join("lapwing.db").display());
        run_sql(
            self.config.get("database").and_then(|url| url.as_str()).unwrap_or(&file),
            query.to_owned(),
        )
        .await
    }

    pub async fn is_idle(&self) -> bool {
        let open = "SELECT body FROM inbox WHERE finished_at IS NULL
            UNION ALL SELECT body FROM outbox WHERE state = 'queued'";
        self.telegram.is_drained() && self.sql(open).await.is_empty()
    }

    /// Waits until everything said on Telegram has been taken in, worked through and delivered.
    pub async fn settle(&self) {
        until("the queues to empty", async || self.is_idle().await.then_some(())).await;
    }

    /// Waits until every send so far is recorded, so that a kill cannot double one.
    pub async fn settle_outbox(&self) {
        let queued = "SELECT body FROM outbox WHERE state = 'queued'";
        until("the outbox to empty", async || self.sql(queued).await.is_empty().then_some(()))
            .await;
    }

    /// Writes in a direct chat on Telegram, and returns the next message that the chat gets.
    pub async fn ask(&self, user: i64, text: &str) -> String {
        let before = self.telegram.sent(user).len();
        self.telegram.say(user, text);
        until(&format!("an answer to {text:?}"), async || {
            self.telegram.texts(user).into_iter().nth(before)
        })
        .await
    }

    /// Has the model make these moves for `user`, and returns its last request of that turn.
    pub async fn turn(&self, user: i64, acts: impl IntoIterator<Item = Act>) -> model::Seen {
        let cue = format!("turn-{}.", self.turns.replace(self.turns.get() + 1));
        let end = format!("end of {cue}");
        self.model.on(&cue, acts.into_iter().chain([says(&end)]));
        self.telegram.say(user, &cue);
        self.telegram.shows(user, &end).await;
        self.model.about(&cue).pop().unwrap()
    }

    /// Has the model call one tool for the owner, and returns the result that it was given.
    pub async fn tool(&self, name: &str, arguments: Value) -> String {
        self.tool_for(OWNER, name, arguments).await
    }

    pub async fn tool_for(&self, user: i64, name: &str, arguments: Value) -> String {
        self.turn(user, [calls(name, arguments)]).await.results().remove(0)
    }

    /// Like `tool`, for several calls in one step.
    pub async fn tools<const N: usize>(&self, name: &str, arguments: [Value; N]) -> [String; N] {
        let act = arguments.into_iter().fold(says(""), |act, each| act.and_calls(name, each));
        self.turn(OWNER, [act]).await.results().try_into().unwrap()
    }
}

async fn run_sql(url: &str, query: String) -> Vec<String> {
    sqlx::any::install_default_drivers();
    let mut db = AnyConnection::connect(url).await.unwrap();
    let rows = sqlx::raw_sql(AssertSqlSafe(query)).fetch_all(&mut db).await.unwrap();
    db.close().await.unwrap();
    rows.iter().map(|row| row.get(0)).collect()
}

/// Returns its address.
pub async fn new_database(socket: &str) -> String {
    let url = |name: &str| format!("postgres://postgres@localhost/{name}?host={socket}");
    let name = format!("test{:x}", fastrand::u64(..));
    run_sql(&url("postgres"), format!("CREATE DATABASE {name}")).await;
    url(&name)
}

/// Not under `/tmp`, which a sandbox replaces. The variable is for running as another user.
pub fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in(
        std::env::var_os("LAPWING_TEST_DIR").unwrap_or(env!("CARGO_TARGET_TMPDIR").into()),
    )
    .unwrap()
}

/// An address that nothing listens on. Its port is below those that the system hands out by itself,
/// and no other test in this process gets it, so it stays free until it is used.
pub fn free_address() -> SocketAddr {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let number = std::process::id() % 100 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed);
        let address = SocketAddr::from(([127, 0, 0, 1], 20_000 + (number % 10_000) as u16));
        if std::net::TcpListener::bind(address).is_ok() {
            return address;
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- log\n{}--- sent", text_tail(&self.log()));
            for sent in
                self.telegram.all_sent().iter().chain(&self.discord.all_sent()).rev().take(12)
            {
                eprintln!("{}: {:.400}", sent.chat, sent.text);
            }
        }
    }
}

fn text_tail(log: &str) -> String {
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    lines[lines.len().saturating_sub(25)..].concat()
}
