//! Uptime Kuma's files, and what its monitors become.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use sqlx::{AssertSqlSafe, Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use super::{TO, has_job, import, jobs, try_import, with};
use crate::support::*;

async fn open(path: &Path) -> SqliteConnection {
    let options = SqliteConnectOptions::new().filename(path).create_if_missing(true);
    SqliteConnection::connect_with(&options).await.unwrap()
}

async fn execute(db: &mut SqliteConnection, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(db).await.unwrap();
}

/// Makes `folder/kuma.db`, with only the columns that the monitors have. They are numbered from 1.
pub async fn database(w: &World, folder: &str, monitors: &[Value]) -> PathBuf {
    let path = w.root.path().join(folder).join("kuma.db");
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let names = monitors.iter().flat_map(|it| it.as_object().unwrap().keys());
    let names: Vec<&str> = BTreeSet::from_iter(names.map(String::as_str)).into_iter().collect();
    let mut sql = format!(
        "PRAGMA journal_mode = WAL; CREATE TABLE monitor (id INTEGER PRIMARY KEY, {});",
        names.join(", ")
    );
    for monitor in monitors {
        let values = names.iter().map(|name| match &monitor[name] {
            Value::String(text) => format!("'{}'", text.replace('\'', "''")),
            other => other.to_string(),
        });
        sql +=
            &format!("INSERT INTO monitor VALUES (NULL, {});", Vec::from_iter(values).join(", "));
    }
    let mut db = open(&path).await;
    execute(&mut db, &sql).await;
    db.close().await.unwrap();
    path
}

fn http(name: &str, more: Value) -> Value {
    with(json!({ "name": name, "type": "http", "url": "http://10.0.0.1/", "interval": 60 }), more)
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[tokio::test]
async fn each_kind_comes_over_or_is_named_and_no_secret_is_shown() {
    let mut w = World::new().await;
    let listen = free_address();
    w.set(&format!("schedule.min_interval = '30s'\nhttp = {{ listen = '{listen}', token = 'a-token-of-some-length-1234' }}"));
    w.env.push(("HOME_KEY", "expanded".into()));
    let host = |name, kind, more| {
        with(json!({ "name": name, "type": kind, "url": "https://", "hostname": "10.0.0.2" }), more)
    };
    let monitors = [
        json!({ "name": "Rack", "type": "group", "active": 0 }),
        json!({ "name": "Shelf", "type": "group", "parent": 1 }),
        http(
            "Router",
            json!({ "parent": 2, "active": 1, "maxretries": 3, "retry_interval": 20, "resend_interval": 10, "timeout": 7.5 }),
        ),
        http(
            "Fast",
            json!({ "interval": 20, "accepted_statuscodes_json": r#"["200-399","401"]"# }),
        ),
        http("Moved", json!({ "maxredirects": 0, "accepted_statuscodes_json": r#"["301"]"# })),
        http(
            "API",
            json!({ "url": "http://me:hunter2@10.0.0.1:81/?key=hunter3", "body": "\"${HOME_KEY}\"", "headers": r#"{"X-Key": "hunter4"}"# }),
        ),
        http(
            "http://10.0.0.1/a?key=hunter11",
            json!({ "auth_method": "ntlm", "basic_auth_pass": "hunter5" }),
        ),
        http("Self-signed", json!({ "url": "https://10.0.0.3", "ignore_tls": 1 })),
        http(
            "Counted",
            json!({ "type": "json-query", "json_path": "$count(a)", "expected_value": "2" }),
        ),
        http("Bad body", json!({ "method": "POST", "body": "{hunter6" })),
        http("Router", json!({ "url": "http://10.0.0.1/2" })),
        http("", json!({ "url": "http://10.0.0.1/up?key=hunter7" })),
        http("Damaged", json!({ "interval": "soon" })),
        http("No address", json!({ "url": "ftp://me:hunter8@10.0.0.1" })),
        host("SSH", "port", json!({ "hostname": "fd00::1", "port": 22 })),
        host("Closed", "port", json!({ "port": 23, "upside_down": 1 })),
        host("Printer", "ping", json!({})),
        host(
            "Names",
            "dns",
            json!({ "hostname": "nas.lan", "dns_resolve_server": "10.0.0.2", "port": 5353, "conditions": r#"[{"operator": "equals", "value": "10.0.0.9"}]"# }),
        ),
        host("Broker", "mqtt", json!({ "port": 1883 })),
        json!({ "name": "Backup", "type": "push", "interval": 86_400, "maxretries": 2, "retry_interval": 60, "push_token": "hunter9" }),
    ];
    let path = database(&w, "data", &monitors).await;
    let mut db = open(&path).await;
    execute(&mut db, "CREATE TABLE tag (id, name); INSERT INTO tag VALUES (1, 'Room'), (2, 'all');
        CREATE TABLE monitor_tag (monitor_id, tag_id, value); INSERT INTO monitor_tag VALUES (3, 1, 'hall'), (3, 2, NULL);
        CREATE TABLE notification (config); INSERT INTO notification VALUES ('hunter10');
        CREATE TABLE maintenance (id); INSERT INTO maintenance VALUES (1), (2);
        CREATE TABLE status_page (id); INSERT INTO status_page VALUES (1)").await;
    db.close().await.unwrap();

    let dry = w.cli(&["import", "kuma", "data", "--to", TO, "--dry-run"]).await.1;
    has(&dry, &["Nothing was stored", "Would add 14 jobs."]);
    lacks(&dry, &["/hook/"]);
    assert!(jobs(&w).await.is_empty());

    let report = import(&w, "kuma", &path).await;
    lacks(&report, &["hunter", "expanded", "/allow 10.0.0.2:"]);
    has(
        &report,
        &[
            "raised from 20s to 30s",
            "no ntlm",
            "$count(a)",
            "Damaged: its `interval` is damaged",
            "No address: it has no valid",
            "Closed: it is upside down",
            "Broker: Lapwing has no mqtt",
            "1 notification setting",
            "2 maintenance windows",
            "1 status page",
            "/allow 10.0.0.1:81\n",
            "/allow 10.0.0.2\n",
            "/allow [fd00::1]:22\n",
            "/allow 10.0.0.3:443\n",
            &format!("Backup: http://{listen}/hook/"),
            "20 monitors",
            "4 skipped. Added 14 jobs.",
        ],
    );
    let all = jobs(&w).await;
    let tags = ["room", "room:hall", "tag all", "shelf", "rack"];
    for (name, keys) in [
        (
            "Router",
            json!({ "state": "paused", "when": "down", "every": "1m", "confirm": 4, "repeat": "10m", "timeout": "7s 500ms", "tags": tags }),
        ),
        (
            "Fast",
            json!({ "state": "active", "every": "30s", "confirm": 1, "status": "200-299,401" }),
        ),
        ("Moved", json!({ "state": "active", "status": "301" })),
        ("API", json!({ "state": "active", "method": "GET", "body": "\"${HOME_KEY}\"" })),
        ("10.0.0.1/a", json!({ "state": "paused" })),
        ("Self-signed", json!({ "state": "paused" })),
        ("Counted", json!({ "state": "paused", "select": null })),
        ("Bad body", json!({ "state": "paused", "body": null })),
        ("Router (2)", json!({ "url": "http://10.0.0.1/2" })),
        ("10.0.0.1/up", json!({ "state": "active" })),
        ("SSH", json!({ "url": "tcp://[fd00::1]:22" })),
        ("Printer", json!({ "url": "ping://10.0.0.2" })),
        (
            "Names",
            json!({ "url": "dns://10.0.0.2:5353/nas.lan?type=A", "when": "down", "expect": "10.0.0.9" }),
        ),
        ("Backup", json!({ "url": "push", "when": "down", "grace": "2m 1s" })),
    ] {
        has_job(&all, name, keys);
    }
    has(&import(&w, "kuma", &path).await, &["14 imported before", "Added 0 jobs."]);
    assert_eq!(jobs(&w).await.len(), 14);
}

#[tokio::test]
async fn an_export_is_read_like_its_database_and_another_kuma_is_not_taken_for_it() {
    let w = World::new().await;
    let push = json!({ "name": "Backup", "type": "push", "interval": 60 });
    let path = database(&w, "one", &[http("Wiki", json!({})), push]).await;
    has(&import(&w, "kuma", &path).await, &["set http.listen", "Added 1 job."]);

    let export = w.root.path().join("export.json");
    let monitors = [
        http("Renamed", json!({ "id": 1 })),
        http(
            "Errors",
            json!({ "id": 3, "type": "keyword", "keyword": "Oops", "invertKeyword": true, "active": false, "accepted_statuscodes": ["200", "404"], "resendInterval": 2, "tags": [{ "name": "home", "value": null }] }),
        ),
        json!("junk"),
    ];
    fs::write(&export, format!("\u{feff}{}", json!({ "monitorList": monitors }))).unwrap();
    has(&import(&w, "kuma", &export).await, &["1 imported before, 1 skipped. Added 1 job."]);
    let keys = json!({ "when": "matches", "value": "Oops", "state": "paused", "status": "200,404", "repeat": "2m", "tags": ["home"] });
    has_job(&jobs(&w).await, "Errors", keys);

    let other = database(&w, "two", &[http("Wiki", json!({ "url": "http://10.0.0.7" }))]).await;
    has(&import(&w, "kuma", &other).await, &["Added 1 job."]);
}

#[tokio::test]
async fn recent_changes_are_read_from_the_log_and_the_source_stays_as_it_is() {
    let w = World::new().await;
    let path = database(&w, "live", &[http("Old", json!({}))]).await;
    let before = contents(path.parent().unwrap());
    has(&import(&w, "kuma", &path).await, &["Added 1 job."]);
    assert!(contents(path.parent().unwrap()) == before);

    let mut running = open(&path).await;
    execute(
        &mut running,
        "INSERT INTO monitor (name, type, url) VALUES ('New', 'http', 'http://10.0.0.5')",
    )
    .await;
    let copy = w.root.path().join("copy");
    fs::create_dir(&copy).unwrap();
    for name in ["kuma.db", "kuma.db-wal"] {
        fs::copy(path.with_file_name(name), copy.join(name)).unwrap();
        fs::set_permissions(copy.join(name), fs::Permissions::from_mode(0o444)).unwrap();
    }
    let before = contents(&copy);
    fs::set_permissions(&copy, fs::Permissions::from_mode(0o555)).unwrap();
    let (_, report) = try_import(&w, "kuma", &copy).await;
    fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)).unwrap();
    has(&report, &["New: every minute", "Added 1 job."]);
    assert!(contents(&copy) == before);
    let left = fs::read_dir(w.home()).unwrap().map(|it| it.unwrap().file_name());
    lacks(&format!("{:?}", Vec::from_iter(left)), &["import-"]);
}

#[tokio::test]
async fn what_is_not_a_readable_kuma_is_refused_with_what_to_do() {
    let w = World::new().await;
    let good = database(&w, "good", &[http("Wiki", json!({}))]).await;
    let stale = database(&w, "maria", &[http("Stale", json!({}))]).await;
    fs::write(stale.with_file_name("db-config.json"), r#"{"type": "embedded-mariadb"}"#).unwrap();
    let file = |name: &str, content: &[u8]| {
        fs::write(w.root.path().join(name), content).unwrap();
        w.root.path().join(name)
    };
    let huge = file("huge.json", b"{");
    fs::File::options().write(true).open(&huge).unwrap().set_len(1 << 30).unwrap();
    let other = w.root.path().join("other.db");
    execute(&mut open(&other).await, "CREATE TABLE notes (text)").await;
    for (path, cause) in [
        (w.root.path().join("absent"), "cannot read it"),
        (w.workspace(), "it has no kuma.db"),
        (file("empty.db", b""), "it is empty"),
        (file("picture.db", &picture(9, 9)), "neither a SQLite database nor JSON"),
        (file("cut.db", &fs::read(&good).unwrap()[..4200]), "it is damaged"),
        (file("page.db", &fs::read(&good).unwrap()[..4096]), "it is damaged"),
        (file("cut.json", b"{\"monitorList\": ["), "not valid JSON"),
        (file("other.json", b"{}"), "no monitorList"),
        (file("dump", b"-- MariaDB dump 10.19"), "turn the dump into a SQLite file"),
        (stale.parent().unwrap().to_owned(), "uses MariaDB"),
        (stale, "uses MariaDB"),
        (other, "no table of monitors"),
        (huge, "over 64 MB"),
    ] {
        let (is_done, report) = try_import(&w, "kuma", &path).await;
        assert!(!is_done, "{report}");
        has(&report, &[cause]);
    }
    let (is_done, report) = w.cli(&["import", "kuma", "good", "--to", "nowhere"]).await;
    assert!(!is_done && report.contains("--to"), "{report}");
    assert!(jobs(&w).await.is_empty());
}
