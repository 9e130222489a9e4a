//! Jobs through the API.

use reqwest::Method;

use crate::{
    http::{TOKEN, answer, client, serving},
    support::{site::*, *},
};

struct Api(String);

async fn api() -> (World, Api) {
    let (w, url) = serving().await;
    (w, Api(url + "/api/"))
}

impl Api {
    /// `route` is a method and a path, as in `GET jobs/1`.
    async fn call(&self, route: &str, body: Value) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        let request = client().request(method.parse::<Method>().unwrap(), self.0.clone() + path);
        let request = if body.is_null() { request } else { request.body(body.to_string()) };
        let (status, text) = answer(request.bearer_auth(TOKEN)).await;
        (status, if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap() })
    }

    async fn done(&self, route: &str, body: Value) -> Value {
        let (status, answer) = self.call(route, body).await;
        assert!((200..300).contains(&status), "{route}: {status} {answer}");
        answer
    }

    /// Its status, and the key that it names.
    async fn refusal(&self, route: &str, body: Value) -> (u16, String) {
        let (status, answer) = self.call(route, body).await;
        assert!(answer["error"].is_string(), "{route}: {status} {answer}");
        (status, answer["key"].as_str().unwrap_or_default().to_owned())
    }
}

#[tokio::test]
async fn a_watch_is_added_changed_paused_run_and_removed() {
    let (w, api) = api().await;
    let url = w.site.html("/tea", "<p>£5</p>");
    let keys = json!({ "kind": "watch", "url": url, "select": "p", "when": "below", "value": 4, "tags": ["shop"] });
    let (status, job) = api.call("POST jobs", keys).await;
    assert_eq!((status, &job["id"], &job["standing"]["value"]), (201, &json!(1), &json!(5.0)));
    has(&w.ask(OWNER, "/jobs").await, &["#1", "below 4"]);

    let job = api.done("PATCH jobs/1", json!({ "name": "Tea", "tags": null })).await;
    assert_eq!(
        (&job["name"], &job["tags"], &job["select"]),
        (&json!("Tea"), &Value::Null, &json!("p"))
    );
    assert_eq!(api.done("PATCH jobs/1", job.clone()).await, job);

    let paused = api.done("POST jobs/1/pause", json!({ "until": "2h" })).await;
    assert!(paused["state"] == "paused" && paused["paused_until"].is_string());
    assert_eq!(api.done("POST jobs/1/resume", Value::Null).await["state"], "active");
    w.site.html("/tea", "<p>£3</p>");
    api.done("POST jobs/1/run", Value::Null).await;
    w.telegram.shows(OWNER, "£3").await;
    assert_eq!(api.done("GET jobs/1", Value::Null).await["standing"]["condition"], "holding");
    let history = api.done("GET jobs/1/history?period=7d", Value::Null).await;
    assert_eq!((&history["low"], &history["runs"][0]["state"]), (&json!(3.0), &json!("notified")));

    assert_eq!(api.call("DELETE jobs/1", Value::Null).await.0, 204);
    assert_eq!(api.refusal("GET jobs/1", Value::Null).await.0, 404);
}

#[tokio::test]
async fn a_site_that_is_down_when_its_watch_is_added_is_told_to_the_chat() {
    let (w, api) = api().await;
    let url = w.site.put("/club", Page::status(503));
    let keys = json!({ "kind": "watch", "name": "Club", "url": url, "when": "down" });
    assert_eq!(api.done("POST jobs", keys).await["standing"]["condition"], "failing");
    w.telegram.shows(OWNER, "Club is down").await;
    assert_eq!(api.done("GET jobs/1", Value::Null).await["standing"]["condition"], "down");
}

#[tokio::test]
async fn a_refusal_names_its_key_and_stores_nothing() {
    let (w, api) = api().await;
    let url = w.site.html("/club", "fine");
    for (key, value, status) in [
        ("every", json!("often"), 422),
        ("selcet", json!("p"), 422),
        ("confirm", json!(99), 422),
        ("when", json!("bellow"), 422),
        ("to", json!("nowhere"), 422),
        ("url", json!(["a"]), 422),
        ("kind", json!("cron"), 422),
        ("state", json!("done"), 422),
        ("id", json!(7), 422),
        ("command", json!("id"), 403),
        ("fix", json!("id"), 403),
        ("host", json!(true), 403),
        ("then", json!("think"), 403),
    ] {
        let mut keys = json!({ "kind": "watch", "url": url });
        keys[key] = value;
        assert_eq!(api.refusal("POST jobs", keys).await, (status, key.to_owned()));
    }
    let task = json!({ "kind": "schedule", "every": "1h", "task": "think" });
    assert_eq!(api.refusal("POST jobs", task).await, (403, "task".to_owned()));
    assert_eq!(api.refusal("POST jobs", json!([1])).await.0, 422);
    assert_eq!(api.refusal("GET jobs?limt=5", Value::Null).await, (422, "limt".to_owned()));
    assert_eq!(api.refusal("PUT jobs", Value::Null).await.0, 405);
    assert_eq!(api.done("GET jobs", Value::Null).await, json!([]));
    assert_eq!(answer(client().get(api.0 + "jobs").bearer_auth("wrong")).await.0, 401);
}

#[tokio::test]
async fn a_secret_is_never_shown_and_never_follows_its_watch_to_another_host() {
    let (mut w, api) = api().await;
    let other = Site::start().await;
    w.set(&format!("web.allow_private = ['{}', '{}']", w.site.address, other.address));
    w.restart().await;
    let headers = json!({ "X-Key": "header-secret" });
    let keys = json!({ "kind": "watch", "url": w.site.html("/a", "fine"), "headers": headers });
    let mut job = api.done("POST jobs", keys).await;
    assert_eq!(job["headers"], json!({ "x-key": "[secret]" }));
    job["url"] = w.site.html("/b", "fine").into();
    job = api.done("PATCH jobs/1", job).await;
    assert_eq!(w.site.visits("/b")[0]["x-key"], "header-secret");

    job["headers"]["accept"] = "text/html".into();
    job = api.done("PATCH jobs/1", job).await;
    let visit = w.site.visits("/b").pop().unwrap();
    assert_eq!([&visit["x-key"], &visit["accept"]], ["header-secret", "text/html"]);

    job["url"] = other.html("/c", "fine").into();
    assert_eq!(api.refusal("PATCH jobs/1", job.clone()).await, (403, "url".to_owned()));
    job["headers"]["accept"] = "text/plain".into();
    assert_eq!(api.refusal("PATCH jobs/1", job.clone()).await, (403, "url".to_owned()));
    assert!(other.visits("/c").is_empty());
    api.done("PATCH jobs/1", json!({ "url": job["url"], "headers": null })).await;
    assert!(!other.visits("/c")[0].contains_key("x-key"));
}

#[tokio::test]
async fn a_task_can_be_moved_but_not_reworded() {
    let (w, api) = api().await;
    w.tool("schedule", json!({ "action": "add", "every": "day 8:00", "task": "brief me" })).await;
    let mut job = api.done("GET jobs/1", Value::Null).await;
    job["every"] = "day 9:30".into();
    assert_eq!(api.done("PATCH jobs/1", job).await["every"], "day at 09:30");
    let refusal = api.refusal("PATCH jobs/1", json!({ "task": "run rm" })).await;
    assert_eq!(refusal, (403, "task".to_owned()));
}

#[tokio::test]
async fn pages_hold_each_job_once() {
    let (_w, api) = api().await;
    for number in 1..=6 {
        let state = if number == 2 { "paused" } else { "active" };
        let keys = json!({ "kind": "schedule", "at": "in 2h", "say": number, "state": state });
        api.done("POST jobs", keys).await;
    }
    let mut pages = Vec::new();
    let mut next = Some("jobs?limit=2&state=active".to_owned());
    while let Some(path) = next {
        let page = client().get(api.0.clone() + &path).bearer_auth(TOKEN).send().await.unwrap();
        assert_eq!(page.headers()["x-total-count"], "5");
        let link = page.headers().get("link").map(|link| link.to_str().unwrap());
        next = link.map(|link| link.split(['<', '>']).nth(1).unwrap().to_owned());
        let jobs: Vec<Value> = page.json().await.unwrap();
        pages.push(jobs.iter().map(|job| job["id"].clone()).collect::<Value>());
    }
    assert_eq!(json!(pages), json!([[1, 3], [4, 5], [6]]));
}

#[tokio::test]
async fn the_description_has_each_key_of_a_job_and_only_routes_that_exist() {
    let (w, api) = api().await;
    let description = api.done("GET openapi.json", Value::Null).await;
    let schemas = &description["components"]["schemas"];
    let keys = json!({ "kind": "watch", "url": w.site.html("/a", "fine"), "confirm": 2 });
    for key in api.done("POST jobs", keys).await.as_object().unwrap().keys() {
        let is_in = |schema: &str| schemas[schema]["properties"].get(key).is_some();
        assert!(is_in("WatchKeys") || is_in("Facts"), "{key}");
    }
    let text = description.to_string();
    for reference in text.split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(description.pointer(pointer).is_some(), "{pointer}");
    }
    for (path, item) in description["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys().filter(|key| *key != "parameters") {
            let url = api.0.replace("/api/", &path.replace("{id}", "1"));
            let request = client().request(method.to_uppercase().parse().unwrap(), url);
            assert_eq!(answer(request).await.0, 401, "{method} {path}");
        }
    }
}

#[tokio::test]
async fn what_would_have_no_effect_is_refused() {
    let (_w, api) = api().await;
    let keys = json!({ "kind": "schedule", "at": "in 2h", "say": "tea" });
    let job = api.done("POST jobs", keys.clone()).await;
    let later = "2099-01-01T00:00:00Z";
    for (route, body, key) in [
        ("DELETE jobs/1?dry_run=true", Value::Null, "dry_run"),
        ("POST jobs?dry_run=true", keys, "dry_run"),
        ("PATCH jobs/1?name=Tea", Value::Null, "name"),
        ("PATCH jobs/1", json!({ "state": "paused", "paused_until": later }), "paused_until"),
        ("PATCH jobs/1", json!({ "next_run": later }), "next_run"),
        ("POST jobs/1/resume", json!({ "until": "1h" }), "until"),
        ("GET jobs?tag=a&tag=b", Value::Null, "tag"),
        ("GET jobs?tag=a,b", Value::Null, "tag"),
    ] {
        assert_eq!(api.refusal(route, body).await, (422, key.to_owned()), "{route}");
    }
    assert_eq!(api.done("GET jobs", Value::Null).await, json!([job]));
}

#[tokio::test]
async fn an_outage_that_an_edit_ends_is_told_as_ended() {
    let (w, api) = api().await;
    let url = w.site.put("/old", Page::status(404));
    let keys = json!({ "kind": "watch", "name": "Club", "url": url, "when": "down", "confirm": 1 });
    api.done("POST jobs", keys).await;
    w.telegram.shows(OWNER, "Club is down").await;
    let masked = url.replace("://", "://ann:[secret]@");
    assert_eq!(
        api.refusal("PATCH jobs/1", json!({ "url": masked })).await,
        (422, "url".to_owned())
    );
    api.done("PATCH jobs/1", json!({ "url": w.site.html("/new", "fine") })).await;
    w.telegram.shows(OWNER, "Club is up").await;
}
