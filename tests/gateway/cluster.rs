//! Three nodes on PostgreSQL. Each test has a server of its own, so that it can restart it.

use std::{
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Child;

use crate::{
    http::{TOKEN, answer, client},
    mcp::{authority::Authority, login::sign_in},
    support::{discord::dm, *},
};

struct Postgres {
    programs: String,
    folder: tempfile::TempDir,
}

impl Postgres {
    /// `LAPWING_TEST_POSTGRES_BIN` names the folder of `initdb` and `pg_ctl`.
    fn start() -> Option<Self> {
        let Ok(programs) = std::env::var("LAPWING_TEST_POSTGRES_BIN") else {
            left_out("a test of several nodes needs LAPWING_TEST_POSTGRES_BIN");
            return None;
        };
        let server = Self { programs, folder: tempfile::tempdir().unwrap() };
        std::fs::set_permissions(server.folder.path(), std::fs::Permissions::from_mode(0o777))
            .unwrap();
        server.run(
            "initdb",
            &[
                "--auth=trust",
                "--username=postgres",
                "--encoding=UTF8",
                "--locale=C.UTF-8",
                "--no-sync",
            ],
        );
        server.resume();
        Some(server)
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        // The server refuses to run as root.
        let as_user = if rustix::process::getuid().is_root() {
            &["runuser", "-u", "postgres", "--"][..]
        } else {
            &[]
        };
        let mut command = Command::new("env");
        command
            .args(as_user)
            .arg(format!("{}/{program}", self.programs))
            .args(["-D", "data"])
            .args(arguments);
        let done = command.current_dir(self.folder.path()).output().unwrap();
        assert!(
            done.status.success() || std::thread::panicking(),
            "{}",
            String::from_utf8_lossy(&done.stderr)
        );
    }

    fn resume(&self) {
        let options = format!("-c listen_addresses= -k {}", self.folder.path().display());
        self.run("pg_ctl", &["-l", "log", "-o", &options, "start"]);
    }

    fn halt(&self) {
        self.run("pg_ctl", &["-m", "immediate", "stop"]);
    }

    async fn database(&self) -> String {
        new_database(self.folder.path().to_str().unwrap()).await
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.halt();
    }
}

struct Cluster {
    w: World,
    nodes: Vec<Child>,
    server: Postgres,
    sent: usize,
    has_frozen: bool,
}

impl Cluster {
    /// The first node holds both channels.
    async fn start(size: usize, settings: &str) -> Option<Self> {
        let server = Postgres::start()?;
        let mut w = World::with_discord().await;
        let crowd: Vec<i64> = CROWD.chain([OWNER]).collect();
        w.set(&format!(
            "database = '{}'\ntelegram.owners = {crowd:?}\ndiscord.owners = {crowd:?}\n{settings}",
            server.database().await
        ));
        let mut nodes = vec![w.spawn()];
        eventually("the first node", || {
            w.telegram.state().polls > 0 && w.discord.state().identified > 0
        })
        .await;
        nodes.extend((1..size).map(|_| w.spawn()));
        let named = "SELECT id FROM nodes WHERE name != ''";
        until("all nodes", async || (w.sql(named).await.len() == size).then_some(())).await;
        w.discord.say(OWNER, "hello");
        w.discord.shows(dm(OWNER), "echo hello").await;
        w.settle().await;
        Some(Self { w, nodes, server, sent: 0, has_frozen: false })
    }

    fn signal(&mut self, node: usize, signal: Signal) {
        self.has_frozen |= signal == Signal::STOP;
        kill_process(
            Pid::from_raw(self.nodes[node].id().unwrap().try_into().unwrap()).unwrap(),
            signal,
        )
        .unwrap();
    }

    async fn traffic(&mut self, count: usize) {
        for number in self.sent..self.sent + count {
            self.w.telegram.say(CROWD.start + (number % 10) as i64, &format!("n{number}x"));
            if number % 5 == 0 {
                self.w.discord.say(OWNER, &format!("n{number}x"));
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        self.sent += count;
    }

    /// Every message is answered in its chat's order. Only Telegram may repeat one: at once, or when
    /// a node thaws that was frozen in the middle of sending it.
    async fn all_is_answered(&self) {
        let expected = |numbers: &mut dyn Iterator<Item = usize>| {
            numbers.map(|n| format!("echo n{n}x")).collect::<Vec<_>>()
        };
        for chat in 0..10 {
            let user = CROWD.start + chat as i64;
            let due = expected(&mut (chat..self.sent).step_by(10));
            self.w.telegram.shows(user, due.last().unwrap()).await;
            let mut shown = self.w.telegram.texts(user);
            shown.dedup();
            let late = (0..shown.len()).find(|at| shown[..*at].contains(&shown[*at]));
            if let Some(at) = late.filter(|_| self.has_frozen) {
                shown.remove(at);
            }
            assert_eq!(shown, due);
        }
        let due = expected(&mut (0..self.sent).step_by(5));
        self.w.discord.shows(dm(OWNER), due.last().unwrap()).await;
        assert_eq!(self.w.discord.texts(dm(OWNER))[1..], due);
    }

    async fn start_a_job(&self) {
        self.w.ask(OWNER, "/remind every 1s tick").await;
    }

    async fn each_slot_ran_once(&self) {
        self.w.cli(&["jobs", "pause", "1"]).await;
        // A run is skipped while the reminder before it is unsent.
        let runs = "SELECT CAST(slot AS TEXT) FROM runs WHERE detail NOT LIKE '%still waiting%'";
        let runs = self.w.sql(runs).await;
        let queued =
            self.w.sql("SELECT body FROM outbox WHERE proactive = 1 AND body LIKE '%tick%'").await;
        assert!(!runs.is_empty() && runs.len() == queued.len(), "{runs:?} {queued:?}");
    }

    /// How long a message waits when the node that holds the channels gets `signal`.
    async fn takeover(&mut self, signal: Signal) -> Duration {
        self.signal(0, signal);
        let began = Instant::now();
        self.w.telegram.say(MEMBER, "anyone?");
        self.w.telegram.shows(MEMBER, "echo anyone?").await.at - began
    }
}

#[tokio::test]
async fn a_killed_nodes_channels_and_turns_are_taken_over() {
    let Some(mut cluster) = Cluster::start(3, "").await else { return };
    let status = cluster.w.cli(&["status"]).await.1;
    assert_eq!((status.matches("Running on").count(), status.matches("telegram:").count()), (3, 1));
    assert_eq!(cluster.w.cli(&["doctor"]).await.1.matches("shares this home").count(), 3);
    cluster.start_a_job().await;
    for node in [0, 1] {
        cluster.traffic(30).await;
        cluster.signal(node, Signal::KILL);
    }
    cluster.traffic(20).await;
    cluster.all_is_answered().await;
    cluster.each_slot_ran_once().await;
}

#[tokio::test]
async fn a_frozen_node_is_replaced_commits_nothing_when_it_thaws_and_joins_again() {
    let Some(mut cluster) = Cluster::start(1, "").await else { return };
    let w = &cluster.w;
    let gate = Gate::default();
    w.model.fail(1, says("stale answer").behind(&gate));
    w.telegram.say(OWNER, "slow");
    w.model.asked("slow", 0).await;
    cluster.nodes.extend([w.spawn(), w.spawn()]);
    cluster.start_a_job().await;
    cluster.traffic(20).await;
    cluster.signal(0, Signal::STOP);
    cluster.traffic(20).await;
    cluster.w.telegram.shows(OWNER, "echo slow").await;
    gate.open();
    cluster.signal(0, Signal::CONT);
    cluster.traffic(20).await;
    cluster.w.logs("others have taken over its work").await;
    until("it to join again", async || {
        (cluster.w.sql("SELECT id FROM nodes").await.len() == 3).then_some(())
    })
    .await;
    cluster.all_is_answered().await;
    cluster.each_slot_ran_once().await;
    lacks(&cluster.w.sql("SELECT body FROM entries").await.concat(), &["stale answer"]);
}

#[tokio::test]
async fn while_the_database_is_away_nothing_is_confirmed_and_then_all_recover() {
    let address = free_address();
    let Some(mut cluster) =
        Cluster::start(3, &format!("http = {{ listen = '{address}', token = '{TOKEN}' }}")).await
    else {
        return;
    };
    let health = async || answer(client().get(format!("http://{address}/healthz"))).await;
    cluster.start_a_job().await;
    cluster.traffic(30).await;
    cluster.server.halt();
    cluster.traffic(20).await;
    until("a 503", async || health().await.1.contains("database").then_some(())).await;
    assert!(!cluster.w.telegram.is_drained());
    cluster.server.resume();
    cluster.traffic(20).await;
    cluster.all_is_answered().await;
    cluster.each_slot_ran_once().await;
    until("a 200", async || (health().await.0 == 200).then_some(())).await;
    assert!(cluster.nodes.iter_mut().all(|node| node.try_wait().unwrap().is_none()));
}

#[tokio::test]
async fn previews_approvals_and_stop_reach_turns_on_other_nodes() {
    let Some(cluster) = Cluster::start(3, "telegram.drafts = false").await else { return };
    let w = &cluster.w;
    let sleep = crate::process::unique_sleep();
    w.model.on("work", [calls("exec", json!({ "command": sleep, "host": true }))]);
    let elsewhere = "SELECT node FROM claims WHERE kind = 'Turn'
        AND node NOT IN (SELECT node FROM claims WHERE kind = 'Channel')";
    let mut users = Vec::new();
    while w.sql(elsewhere).await.is_empty() {
        let user = CROWD.clone().nth(users.len()).expect("one node took every turn");
        users.push(user);
        w.telegram.say(user, "work");
        w.telegram.press(user, &w.telegram.shows(user, "outside the sandbox?").await, "Allow");
        w.telegram.shows(user, "⚙️").await;
    }
    eventually("a command", || crate::process::is_running(&sleep)).await;
    for user in users {
        w.telegram.say(user, "/stop");
    }
    eventually("the commands to end", || !crate::process::is_running(&sleep)).await;
}

#[tokio::test]
async fn an_installation_moves_from_sqlite_whole() {
    let Some(server) = Postgres::start() else { return };
    let mut w = World::on_sqlite().await;
    w.set(&format!("mcp.notes.url = '{}'", Authority::start().await.url()));
    w.start().await;
    let url = server.database().await;
    sign_in(&w).await;
    w.ask(OWNER, "my cat is Marmalade \0").await;
    w.ask(OWNER, &format!("/watch {} every 200ms", w.site.html("/p", "old"))).await;
    has(&w.cli(&["migrate", "--to", &url]).await.1, &["stop it first"]);
    w.settle().await;
    w.terminate().await;
    w.cli(&["send", "telegram:1001", "--file", w.home().join("config.toml").to_str().unwrap()])
        .await;
    has(
        &w.cli(&["migrate", "--to", &url]).await.1,
        &["counts agree", "entries: 2", "outbox_files: 1"],
    );
    has(&w.cli(&["migrate", "--to", &url]).await.1, &["give an empty database"]);

    w.set(&format!("database = '{url}'"));
    w.site.html("/p", "new");
    w.start().await;
    w.telegram.shows(OWNER, "− old\n+ new").await;
    w.settle().await;
    assert!(w.telegram.sent(OWNER).iter().any(|sent| sent.file.is_some()));
    has(&w.turn(OWNER, []).await.text(), &["Marmalade"]);
    has(&w.ask(OWNER, "/memory search cats").await, &["Marmalade"]);
    has(&w.tool("notes__count", json!({})).await, &["call 1"]);
    has(&w.cli(&["backup", "copy"]).await.1, &["pg_dump"]);
}

/// `docs/cluster.md` has its command.
#[tokio::test]
#[ignore = "a measurement"]
async fn measure() {
    for signal in [Signal::KILL, Signal::STOP] {
        let mut times = Vec::new();
        for _ in 0..3 {
            times.push(Cluster::start(3, "").await.unwrap().takeover(signal).await);
        }
        note(&format!("takeover after {signal:?}: {times:.1?}"));
    }
    for size in [1, 3] {
        let people: Vec<i64> = (10_000..11_000).collect();
        let settings = format!(
            "budget.daily_tokens = 1000000000\ntelegram.messages_per_second = 10000\ntelegram.members = {people:?}"
        );
        let cluster = Cluster::start(size, &settings).await.unwrap();
        let began = Instant::now();
        people.iter().for_each(|user| drop(cluster.w.telegram.say(*user, "hello")));
        while cluster.w.telegram.sent_count() < people.len() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        note(&format!(
            "{size} node(s): {:.0} turns a second",
            people.len() as f64 / began.elapsed().as_secs_f64()
        ));
    }
}

/// Passes connections on to the server. Once it sees `sign`, it lets that connection's next commit
/// through and breaks it before the answer. Returns its port.
async fn lose_one_commit(socket: std::path::PathBuf, sign: &'static [u8]) -> u16 {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let is_spent = Arc::new(AtomicBool::new(false));
    let relay = async move |mut client: tokio::net::TcpStream, is_spent: Arc<AtomicBool>| {
        client.set_nodelay(true)?;
        let mut server = tokio::net::UnixStream::connect(socket).await?;
        let (mut asked, mut answered) = (vec![0; 1 << 16], vec![0; 1 << 16]);
        let mut is_armed = false;
        loop {
            tokio::select! {
                Ok(length @ 1..) = client.read(&mut asked) => {
                    let holds = |part: &[u8]| asked[..length].windows(part.len()).any(|it| it == part);
                    server.write_all(&asked[..length]).await?;
                    is_armed |= holds(sign) && !is_spent.swap(true, Ordering::Relaxed);
                    if is_armed && holds(b"COMMIT") {
                        return server.read(&mut answered).await.map(drop);
                    }
                }
                read = server.read(&mut answered) => match read? {
                    0 => return Ok(()),
                    length => client.write_all(&answered[..length]).await?,
                }
            }
        }
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (relay, is_spent) = (relay.clone(), is_spent.clone());
            tokio::spawn(async move { relay(client, is_spent).await });
        }
    });
    port
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_not_made_again() {
    let Some(server) = Postgres::start() else { return };
    let folder = server.folder.path();
    let direct = new_database(folder.to_str().unwrap()).await;
    let name = url::Url::parse(&direct).unwrap().path().to_owned();
    let port = lose_one_commit(folder.join(".s.PGSQL.5432"), b"INSERT INTO jobs").await;
    let mut w = World::on_sqlite().await;
    w.set(&format!("database = 'postgres://postgres@127.0.0.1:{port}{name}?sslmode=disable'"));
    w.start().await;
    let add = json!({ "action": "add", "at": "in 1h", "say": "tea" });
    has(&w.tool("schedule", add).await, &["Added job 1"]);
    assert_eq!(w.sql("SELECT name FROM jobs").await.len(), 1);
}
