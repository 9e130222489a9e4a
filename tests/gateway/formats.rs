//! Databases that released versions wrote. Each must open whole, and its work must go on.

use std::{fs, net::SocketAddr};

use tokio::net::TcpListener;

use crate::{
    http::TOKEN,
    support::{site::Page, *},
};

#[tokio::test]
async fn a_database_of_the_first_format_opens_whole() {
    let mut w = World::on_sqlite().await;
    let pay = calls("exec", json!({ "command": "echo paid >> ledger; echo receipt" }));
    w.model.on("half done", [pay, says("Turn resumed")]);
    w.model.on("count nests", [says("17 nests")]);
    w.model.on("17 nests", [says("Subagent resumed")]);
    w.model.on("brief me", [says("Task resumed")]);
    fs::write(w.home().join("lapwing.db"), include_bytes!("../fixtures/format1.db")).unwrap();
    has(&w.cli(&["outbox"]).await.1, &["waiting for telegram:3000", "parked for telegram:2002"]);
    has(
        &w.cli(&["jobs"]).await.1,
        &["Every weekday at 09:00: stand-up", "Asia/Tokyo", "Every 24 hours"],
    );
    w.start().await;
    for text in ["Turn resumed", "Subagent resumed", "Task resumed"] {
        w.telegram.shows(OWNER, text).await;
    }
    w.telegram.shows(CROWD.start, "echo held up").await;
    has(&w.model.asked("half done", 1).await.text(), &["Marmalade", "receipt"]);
    assert_eq!(w.file("ledger"), "");
    assert!(w.home().join("lapwing.format1.db").exists(), "no copy was made before migrating");
}

/// The fixture names no real port. These stand for the site's and for a listener's.
const SITE_PORT: u16 = 1;
const LISTENER_PORT: u16 = 2;
/// In the year 2100, so that what the fixture is waiting for never runs out.
const FAR_OFF: i64 = 4_102_444_800_000;
const WAITING_STRANGER: i64 = 7007;

struct Scene {
    w: World,
    http: SocketAddr,
    listener: TcpListener,
}

impl Scene {
    /// The outside world as it was when the fixture of format 7 was written.
    async fn new() -> Self {
        let mut w = World::on_sqlite().await;
        let http = free_address();
        w.set(&format!(
            "http = {{ listen = '{http}', token = '{TOKEN}' }}\nweb.allow_private = ['127.0.0.1']"
        ));
        w.site.html("/news", "<p>Last boat 18:40</p><p>Updated 09:00</p>");
        w.site.html("/kettle", "<p class=price>£55.00</p>");
        w.site.html("/tickets", "<p>Sold out</p>");
        w.site.html("/terms", "<p>Fee 1%</p>");
        w.site.html("/menu", "<p>Soup</p>");
        w.site.put("/api", Page::of("application/json", r#"{"version": "1.4.0"}"#));
        w.site.put("/gone", Page::status(503));
        put_feed(&w, &["Alder"]);
        w.put("disk", "71%");
        w.put("delay", "3");
        let on_host = calls("exec", json!({ "command": "echo approved", "host": true }));
        w.model.on("on the host", [on_host, says("Approval resumed")]);
        Self { w, http, listener: TcpListener::bind("127.0.0.1:0").await.unwrap() }
    }

    fn listener_port(&self) -> u16 {
        self.listener.local_addr().unwrap().port()
    }

    async fn replace_ports(&self, site: [u16; 2], listener: [u16; 2]) {
        let [old_url, new_url] = site.map(|port| format!("'127.0.0.1:{port}/'"));
        let [old_port, new_port] = listener.map(|port| format!("'\"port\":{port}}}'"));
        let action =
            format!("replace(replace(action, {old_url}, {new_url}), {old_port}, {new_port})");
        self.w.sql(&format!("UPDATE jobs SET action = {action}")).await;
    }

    async fn secret_of(&self, name: &str) -> String {
        let query =
            format!("SELECT action ->> '$.watch.source.push' FROM jobs WHERE name = '{name}'");
        self.w.sql(&query).await.remove(0)
    }

    async fn push(&self, path: &str, body: &'static str) {
        let call = reqwest::Client::new().post(format!("http://{}/hook/{path}", self.http));
        assert_eq!(call.body(body).send().await.unwrap().status(), 200);
    }
}

fn put_feed(w: &World, titles: &[&str]) {
    let items: String = titles
        .iter()
        .map(|title| format!("<item><title>{title}</title><guid>{title}</guid></item>"))
        .collect();
    let feed = format!("<rss version='2.0'><channel><title>Trees</title>{items}</channel></rss>");
    w.site.put("/feed", Page::of("application/rss+xml", feed));
}

#[tokio::test]
async fn a_database_of_format_7_opens_whole_and_its_watches_go_on() {
    let mut scene = Scene::new().await;
    fs::write(scene.w.home().join("lapwing.db"), include_bytes!("../fixtures/format7.db")).unwrap();
    let site_port = scene.w.site.address.port();
    scene.replace_ports([SITE_PORT, site_port], [LISTENER_PORT, scene.listener_port()]).await;
    let deploys = scene.secret_of("Deploys").await;
    let backup = scene.secret_of("Backup").await;
    let code = scene.w.sql("SELECT code FROM pairings").await.remove(0);
    scene.w.site.html("/menu", "<p>Stew</p>");
    scene.w.start().await;
    let w = &scene.w;

    // The only news at first is the notice that waited for its fix.
    has(&w.telegram.shows(OWNER, "Worker is down").await.text, &["A restart interrupted the fix"]);
    for path in ["/news", "/kettle", "/tickets", "/terms", "/api", "/gone", "/feed"] {
        w.site.visited(path, 2).await;
    }
    w.settle_outbox().await;
    assert_eq!(w.telegram.all_sent().len(), 1);
    assert_eq!(w.file("fixes"), "");
    has(&w.ask(OWNER, "/jobs").await, &["stand-up", "Dentist", "Briefing", "paused"]);

    w.telegram.say_in(GROUP, OWNER, "/quiet off", json!({}));
    w.telegram.shows(GROUP, "− Soup\n+ Stew").await;

    w.telegram.say(OWNER, "/approve 2");
    w.telegram.shows(OWNER, "Approval resumed").await;
    let resumed = w.model.asked("on the host", 1).await.text();
    has(&resumed, &["The cat is called Marmalade", "approved"]);
    lacks(&resumed, &["橘猫"]);
    has(&w.ask(OWNER, "/memory search 橘猫").await, &["Marmalade"]);
    has(&w.ask(OWNER, "/timezone").await, &["Asia/Tokyo"]);
    has(&w.ask(OWNER, "/grants").await, &["may run: echo granted"]);

    assert_eq!(w.ask(STRANGER, "still in?").await, "echo still in?");
    has(&w.cli(&["pair", &code]).await.1, &["is now a member"]);
    w.telegram.shows(WAITING_STRANGER, "You are in").await;
    has(&w.ask(OWNER, "/pair").await, &["(telegram:3000): banned"]);

    w.model.on("judge the fee", [says("The fee has doubled")]);
    w.site.html("/news", "<p>Last boat 17:55</p><p>Updated 10:00</p>");
    w.site.html("/kettle", "<p class=price>£38.00</p>");
    w.site.html("/tickets", "<p>On sale</p>");
    w.site.html("/terms", "<p>Fee 2%</p>");
    w.site.put("/api", Page::of("application/json", r#"{"version": "1.5.0"}"#));
    w.site.html("/gone", "fine");
    put_feed(w, &["Birch", "Alder"]);
    w.put("disk", "93%");
    w.put("delay", "0");
    scene.push(&deploys, "deployed 42").await;
    scene.push(&backup, "").await;
    drop(scene.listener);
    for news in [
        "Ferry changed\n− Last boat 18:40\n+ Last boat 17:55\nhttp",
        "Kettle is below 40\n£38.00",
        "Sale now contains \"on sale\"",
        "Tickets now lacks \"sold out\"",
        "The fee has doubled",
        "− 1.4.0\n+ 1.5.0",
        "Gone is up",
        "New: Birch",
        "Disk is above 90\n93%",
        "Slow is no longer slower than 2000 ms",
        "Deploys was called\ndeployed 42",
        "Backup is up",
        "Port is down",
    ] {
        w.telegram.shows(OWNER, news).await;
    }
    assert_eq!(w.telegram.count(OWNER, "Alder"), 0);
}

/// Run once for each new format, and add a test like the one above. Old fixtures never change.
#[tokio::test]
#[ignore = "writes a fixture"]
async fn write_fixture() {
    let mut scene = Scene::new().await;
    scene.w.start().await;
    let w = &scene.w;
    w.ask(OWNER, "my cat is Marmalade, 橘猫").await;
    w.ask(OWNER, "/timezone Asia/Tokyo").await;
    add_schedules(w).await;
    add_watches(&scene).await;
    add_people(w).await;

    let hour = |shift| (chrono::Utc::now() + chrono::TimeDelta::hours(shift)).format("%H:%M");
    w.telegram.say_in(GROUP, OWNER, &format!("/quiet {}-{}", hour(-1), hour(1)), json!({}));
    w.telegram.shows(GROUP, "Quiet hours are").await;
    w.site.html("/menu", "<p>Stew</p>");
    until("the held alert", async || w.sql("SELECT body FROM alerts").await.pop()).await;

    w.model.state().summary = Some(says("The cat is called Marmalade"));
    w.settle().await;
    has(&w.ask(OWNER, "/compact").await, &["Compacted"]);
    w.telegram.say(OWNER, "run it on the host");
    w.telegram.shows(OWNER, "echo approved").await;
    fs::remove_file(w.workspace().join("alive")).unwrap();
    eventually("the fix to start", || w.file("fixes") == "ran\n").await;
    w.settle_outbox().await;
    scene.w.kill().await;

    let w = &scene.w;
    let site_port = w.site.address.port();
    scene.replace_ports([site_port, SITE_PORT], [scene.listener_port(), LISTENER_PORT]).await;
    w.sql(&format!(
        "UPDATE alerts SET due_at = {FAR_OFF};
         UPDATE pairings SET expires_at = {FAR_OFF};
         UPDATE approvals SET expires_at = {FAR_OFF};
         UPDATE inbox SET key = NULL"
    ))
    .await;
    let format = w.sql("SELECT CAST(MAX(version) AS TEXT) FROM _sqlx_migrations").await.remove(0);
    let path = format!("{}/tests/fixtures/format{format}.db", env!("CARGO_MANIFEST_DIR"));
    let (written, output) = w.cli(&["backup", &path]).await;
    assert!(written, "{output}");
}

/// They are paused or far off, so that none comes due while the fixture is tested.
async fn add_schedules(w: &World) {
    w.ask(OWNER, "/remind every weekday 9:00 stand-up").await;
    w.ask(OWNER, "/jobs pause 1").await;
    for schedule in [
        json!({ "name": "Briefing", "every": "1d", "task": "brief me", "action": "add" }),
        json!({ "name": "Dentist", "at": "2099-01-05T09:00", "say": "Dentist", "action": "add" }),
    ] {
        has(&w.tool("schedule", schedule).await, &["Added job"]);
    }
    w.ask(OWNER, "/jobs pause 2").await;
}

/// Every source and every rule, with each option used at least once.
async fn add_watches(scene: &Scene) {
    let w = &scene.w;
    let url = |path: &str| format!("{}{path}", w.site.url());
    w.put("alive", "");
    let watches = [
        json!({ "name": "Ferry", "url": url("/news"), "ignore": "^Updated" }),
        json!({ "name": "Kettle", "url": url("/kettle"), "select": ".price", "when": "below", "value": "40" }),
        json!({ "name": "Sale", "url": url("/tickets"), "when": "contains", "value": "on sale", "urgent": true }),
        json!({ "name": "Tickets", "url": url("/tickets"), "when": "lacks", "value": "sold out", "confirm": 2 }),
        json!({ "name": "Terms", "url": url("/terms"), "then": "judge the fee" }),
        json!({ "name": "Release", "url": url("/api"), "select": "$.version", "until": "2099-01-01T00:00" }),
        json!({ "name": "Gone", "url": url("/gone"), "when": "down" }),
        json!({ "name": "Trees", "url": url("/feed") }),
        json!({ "name": "Menu", "url": url("/menu"), "to": format!("telegram:{GROUP}") }),
        json!({ "name": "Port", "url": format!("tcp://127.0.0.1:{}", scene.listener_port()) }),
        json!({ "name": "Disk", "command": "cat disk", "when": "above", "value": "90" }),
        json!({ "name": "Slow", "command": "sleep $(cat delay)", "when": "slower", "value": "2s" }),
        json!({ "name": "Worker", "command": "test -e alive", "when": "down", "fix": "echo ran >> fixes; sleep 600" }),
        json!({ "name": "Deploys", "url": "push" }),
        json!({ "name": "Backup", "url": "push", "when": "down" }),
    ];
    for mut watch in watches {
        watch["action"] = "add".into();
        if watch["name"] != "Deploys" {
            watch["every"] = "1s".into();
        }
        has(&w.tool("watch", watch).await, &["Added job"]);
    }
    w.telegram.shows(OWNER, "Backup is down").await;

    let on_host =
        json!({ "action": "add", "command": "echo granted", "host": true, "every": "1s" });
    w.model.on("host watch", [calls("watch", on_host), says("Granted")]);
    w.telegram.say(OWNER, "host watch");
    w.telegram.press(OWNER, &w.telegram.shows(OWNER, "echo granted").await, "Always allow");
    w.telegram.shows(OWNER, "Granted").await;
}

/// One is paired, one is waiting and one is banned.
async fn add_people(w: &World) {
    w.ask(STRANGER, "hello").await;
    let code = w.sql("SELECT code FROM pairings").await.remove(0);
    has(&w.cli(&["pair", &code]).await.1, &["is now a member"]);
    w.ask(WAITING_STRANGER, "me too").await;
    w.ask(CROWD.start, "spam").await;
    has(&w.ask(OWNER, "/ban telegram:3000").await, &["is banned"]);
}

#[tokio::test]
async fn both_schemas_have_the_same_columns() {
    if std::env::var_os("LAPWING_TEST_POSTGRES").is_none() {
        return left_out("comparing the schemas needs LAPWING_TEST_POSTGRES");
    }
    let sqlite = World::on_sqlite().await;
    let postgres = World::new().await;
    for w in [&sqlite, &postgres] {
        assert!(w.cli(&["jobs"]).await.0);
    }
    let mut in_sqlite = sqlite
        .sql(
            "SELECT t.name || '.' || c.name || ' ' ||
               CASE c.type WHEN 'INTEGER' THEN 'bigint' WHEN 'BLOB' THEN 'bytea' ELSE lower(c.type) END ||
               CASE WHEN c.\"notnull\" OR c.pk THEN ' required' ELSE '' END
             FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'",
        )
        .await;
    let mut in_postgres = postgres
        .sql(
            "SELECT CAST(table_name || '.' || column_name || ' ' || data_type ||
               CASE is_nullable WHEN 'NO' THEN ' required' ELSE '' END AS TEXT)
             FROM information_schema.columns WHERE table_schema = 'public'",
        )
        .await;
    // Full-text search and leases are made differently on each, and the rest is the engines' own.
    let may_differ = [
        "passage_words",
        "claims.",
        "commits.",
        "nodes.renewed_at",
        "nodes.pid",
        "_sqlx_",
        "sqlite_",
    ];
    for columns in [&mut in_sqlite, &mut in_postgres] {
        columns.retain(|column| !may_differ.iter().any(|start| column.starts_with(start)));
        columns.sort();
    }
    assert!(in_sqlite.contains(&"jobs.action text required".to_owned()));
    assert_eq!(in_sqlite, in_postgres);
}
