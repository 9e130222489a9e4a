//! Imported monitors, run against a site that Kuma would call up, and then down.

use super::{checked, has_job, import, jobs, kuma::database, with};
use crate::support::{site::Page, *};

/// Each case is a monitor, a page that Kuma takes as up, and one that it takes as down.
async fn alerts_as_kuma_would(cases: Vec<(Value, Page, Page)>) {
    let w = World::started().await;
    let path = |at: usize| format!("/{at}");
    let name = |at: usize| format!("Case {at:02}");
    let monitor = |(at, (fields, up, _)): (usize, &(Value, Page, Page))| {
        let url = w.site.put(&path(at), up.clone());
        with(json!({ "name": name(at), "url": url, "interval": 0.3 }), fields.clone())
    };
    let monitors: Vec<Value> = cases.iter().enumerate().map(monitor).collect();
    let report = import(&w, "kuma", &database(&w, "data", &monitors).await).await;
    lacks(&report, &["Paused", "Skipped", "/allow"]);
    for at in 0..cases.len() {
        checked(&w, &path(at)).await;
    }
    assert_eq!(w.telegram.texts(OWNER), [""; 0]);
    for (at, (_, _, down)) in cases.into_iter().enumerate() {
        w.site.put(&path(at), down);
        let notice = w.telegram.shows(OWNER, &name(at)).await.text;
        lacks(&notice, &["broken", "no longer", "is up"]);
    }
}

fn html(text: &str) -> Page {
    Page::of("text/html", format!("<h1>Wiki</h1><p>{text}</p>"))
}

fn json(text: &str) -> Page {
    Page::of("application/json", text)
}

#[tokio::test]
async fn a_keyword_keeps_its_direction() {
    let keyword = |words: &str, invert: bool, upside_down: bool| json!({ "type": "keyword", "keyword": words, "invert_keyword": invert, "upside_down": upside_down });
    alerts_as_kuma_would(vec![
        (keyword("Welcome", false, false), html("Welcome"), html("Sorry")),
        (keyword("Error (5)", true, false), html("no error (5)"), html("An Error (5)")),
        (keyword("Debug", false, true), html("Fine"), html("Debug")),
        (keyword("Welcome", true, true), html("Welcome"), html("Sorry")),
        (keyword("none", false, false), html("Faults: none"), html("Faults: 2")),
        (keyword(r#"{"ok":false}"#, true, false), json(r#"{"ok":true}"#), json(r#"{"ok":false}"#)),
    ])
    .await;
}

/// The operator, the expected value, a value for which that holds, and one for which it does not.
const QUERIES: [(&str, &str, &str, &str); 15] = [
    ("==", "UP", "\"UP\"", "\"WARMING UP\""),
    ("==", "ok", "\"ok\"", "\"OK\""),
    ("==", "ok", "\"ok\"", "[\"ok\", \"bad\"]"),
    ("==", "0", "0", "null"),
    ("==", "ok", "\"ok\"", "\"not ok\""),
    ("==", "true", "true", "false"),
    ("==", "1", "1.0", "1.5"),
    ("!=", "down", "\"shutdown\"", "\"down\""),
    ("contains", "run", "\"running\"", "\"stopped\""),
    ("<", "90", "89.99", "90"),
    ("<=", "90", "90", "90.01"),
    (">", "0", "1", "0"),
    (">", "-2.5", "-2.4", "-2.5"),
    (">=", "1.125", "1.125", "1.124"),
    (">=", "1000", "1000", "999"),
];

async fn queries_alert_as_kuma_would(upside_down: bool) {
    let page = |value| {
        json(&format!(r#"{{"all": [{{"n": "web", "v": 7}}, {{"n": "db", "v": {value}}}]}}"#))
    };
    let case = |(operator, expected, holds, fails)| {
        let monitor = json!({ "type": "json-query", "json_path": "all[n=\"db\"].v", "json_path_operator": operator, "expected_value": expected, "upside_down": upside_down });
        let (up, down) = if upside_down { (fails, holds) } else { (holds, fails) };
        (monitor, page(up), page(down))
    };
    alerts_as_kuma_would(QUERIES.map(case).into()).await;
}

#[tokio::test]
async fn each_operator_states_what_is_healthy() {
    queries_alert_as_kuma_would(false).await;
}

#[tokio::test]
async fn each_operator_upside_down_states_what_is_wrong() {
    queries_alert_as_kuma_would(true).await;
}

#[tokio::test]
async fn an_upside_down_page_is_paused_and_once_resumed_alerts_when_it_is_there() {
    let w = World::started().await;
    let url = w.site.put("/debug", Page::status(404));
    let monitor = json!({ "name": "Debug", "type": "http", "url": url, "interval": 0.2, "upside_down": 1, "method": "POST", "body": "{}", "basic_auth_user": "ann", "basic_auth_pass": "pw" });
    let report = import(&w, "kuma", &database(&w, "data", &[monitor]).await).await;
    has(&report, &["no answer at all"]);
    has_job(&jobs(&w).await, "Debug", json!({ "state": "paused" }));
    w.ask(OWNER, "/jobs resume Debug").await;
    checked(&w, "/debug").await;
    assert_eq!(w.telegram.count(OWNER, "is down"), 0);
    assert_eq!(w.site.visits("/debug")[0]["authorization"], "Basic YW5uOnB3");
    assert_eq!(w.site.visits("/debug")[0]["content-type"], "application/json");
    w.site.html("/debug", "All settings");
    w.telegram.shows(OWNER, "Debug is down").await;
}

#[tokio::test]
async fn a_value_that_becomes_empty_is_not_the_healthy_one() {
    let monitor = json!({ "type": "json-query", "json_path": "v", "expected_value": "0" });
    alerts_as_kuma_would(vec![(monitor, json(r#"{"v": 0}"#), json(r#"{"v": ""}"#))]).await;
}
