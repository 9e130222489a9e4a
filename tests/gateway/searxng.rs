//! Search through a SearXNG instance.

use std::collections::HashMap;

use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    routing::get,
};

use crate::support::*;

#[derive(Default)]
struct Instance {
    answer: Value,
    refusal: Option<StatusCode>,
    searches: Vec<HashMap<String, String>>,
}

async fn search(
    State(server): State<Server<Instance>>,
    Query(query): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> (StatusCode, Json<Value>) {
    let mut state = server.state();
    let is_a_person = headers["accept"].to_str().unwrap().contains("text/html")
        && headers.contains_key("accept-language");
    let status = match state.refusal {
        Some(status) => status,
        None if !is_a_person => StatusCode::TOO_MANY_REQUESTS,
        None if query["format"] != "json" || headers.contains_key("x-subscription-token") => {
            StatusCode::BAD_REQUEST
        }
        None => StatusCode::OK,
    };
    state.searches.push(query);
    (status, Json(state.answer.clone()))
}

/// The instance is on a private address that `web.allow_private` does not name.
async fn world(settings: &str) -> (World, Server<Instance>) {
    let instance = Server::serve(Router::new().route("/searx/search", get(search))).await;
    answer(&instance, &[("https://a.example/", None)]);
    let mut w = World::new().await;
    w.config.remove("search");
    w.env.push(("BRAVE_API_KEY", site::BRAVE_KEY.to_owned()));
    w.set(&format!("search = {{ provider = 'searxng', api_url = '{}/searx/' }}", instance.url()));
    w.set(settings);
    (w, instance)
}

fn answer(instance: &Server<Instance>, results: &[(&str, Option<&str>)]) {
    let result = |(url, date): &(&str, Option<&str>)| json!({ "url": url, "title": "Herons", "content": "Grey,\n tall.", "publishedDate": date });
    instance.state().answer = json!({ "results": results.iter().map(result).collect::<Vec<_>>(), "unresponsive_engines": [] });
}

#[tokio::test]
async fn words_stay_words_and_sites_dates_and_the_count_are_applied_here() {
    let (mut w, instance) = world("search = { language = 'DE', country = 'at' }").await;
    w.start().await;
    answer(
        &instance,
        &[
            ("https://nota.example/", None),
            ("https://www.a.example/1", Some("2020-02-03T04:05:06")),
            ("https://shop.a.example/", None),
            ("https://a.example/new", Some("2021-01-01T00:00:00+00:00")),
            ("https://a.example/2", None),
            ("https://a.example/3", None),
        ],
    );
    let found = w
        .tool(
            "web_search",
            json!({
                "query": "!! css !important :fr <3", "exact_phrases": ["a !b"], "count": 2,
                "sites": ["a.example"], "exclude_sites": ["shop.a.example"], "before": "2020-12-31",
            }),
        )
        .await;
    has(
        &found,
        &[
            "1. Herons (2020-02-03)\nhttps://www.a.example/1\nGrey, tall.",
            "2. Herons\nhttps://a.example/2",
            "without a date",
        ],
    );
    lacks(&found, &["3. "]);
    let sent = instance.state().searches.remove(0);
    assert_eq!(
        sent["q"],
        r#""!!" css "!important" ":fr" "<3" "a b" -site:shop.a.example site:a.example"#
    );
    assert_eq!((&*sent["language"], sent.get("time_range")), ("de-AT", None));

    let after = (chrono::Utc::now() - TimeDelta::days(10)).date_naive();
    lacks(&w.tool("web_search", json!({ "query": "a", "after": after })).await, &["2020-02-03"]);
    assert_eq!(instance.state().searches[0]["time_range"], "month");
}

#[tokio::test]
async fn an_outage_and_each_refusal_name_their_fix() {
    let (mut w, instance) = world("").await;
    w.start().await;
    let search = async || w.tool("web_search", json!({ "query": "heron" })).await;
    has(&w.cli(&["doctor"]).await.1, &["ok   search: SearXNG answers"]);
    instance.state().answer["unresponsive_engines"] = json!([["bing", "CAPTCHA"]]);
    has(&search().await, &["Herons", "did not answer (bing: CAPTCHA)"]);
    instance.state().answer["results"] = json!([]);
    has(&search().await, &["engines behind it fail (bing: CAPTCHA)"]);
    answer(&instance, &[]);
    has(&search().await, &["No results"]);
    instance.state().answer = json!({ "hello": 1 });
    has(&search().await, &["not SearXNG's JSON", "search.api_url"]);
    instance.state().refusal = Some(StatusCode::TOO_MANY_REQUESTS);
    has(&search().await, &["server.limiter"]);
    instance.state().refusal = Some(StatusCode::FORBIDDEN);
    has(&w.cli(&["doctor"]).await.1, &["FAIL search", "add `json` to search.formats"]);
}

#[tokio::test]
async fn a_watch_tells_new_results_and_counts_towards_the_days_searches() {
    let (mut w, instance) = world("search.daily_searches = 2").await;
    w.start().await;
    has(&w.ask(OWNER, "/watch search=\"herons site:a.example\"").await, &["Added job 1"]);
    answer(&instance, &[("https://b.example/", None), ("https://a.example/new", None)]);
    w.telegram.say(OWNER, "/jobs run 1");
    lacks(&w.telegram.shows(OWNER, "a.example/new").await.text, &["b.example"]);
    has(&w.tool("web_search", json!({ "query": "a" })).await, &["search.daily_searches"]);
    assert_eq!(instance.state().searches.len(), 2);
}

#[tokio::test]
async fn init_sets_it_up_and_settings_that_it_cannot_use_are_refused() {
    let (mut w, instance) = world("").await;
    let usable = w.config.clone();
    for (setting, why) in [
        ("search.api_key = 'key'", "remove search.api_key"),
        ("search.language = 'english'", "search.language"),
        ("search.country = 'UK'", "GB"),
        ("search = { language = 'pt-br', country = 'DE' }", "remove the country"),
    ] {
        w.config = usable.clone();
        w.set(setting);
        has(&w.cli(&["run"]).await.1, &[why]);
    }
    w.config.remove("search");
    w.set("search.provider = 'searxng'");
    has(&w.cli(&["run"]).await.1, &["needs search.api_url"]);

    w.config.clear();
    let url = format!("{}/searx", instance.url());
    has(&w.cli(&["init", "--force", "--searxng-url", &url]).await.1, &["SearXNG answers", "Wrote"]);
    let written = std::fs::read_to_string(w.home().join("config.toml")).unwrap();
    has(&written, &["provider = \"searxng\"", &url, "daily_searches"]);
}

#[tokio::test]
async fn an_import_from_nanobot_keeps_its_instance() {
    let mut w = World::on_sqlite().await;
    w.config.clear();
    let search = json!({ "provider": "searxng", "baseUrl": w.site.url() });
    let folder = w.root.path().join(".nanobot");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(
        folder.join("config.json"),
        json!({ "tools": { "web": { "search": search } } }).to_string(),
    )
    .unwrap();
    let (is_done, output) = w.cli(&["import", "nanobot"]).await;
    assert!(is_done, "{output}");
    let written = std::fs::read_to_string(w.home().join("config.toml")).unwrap();
    has(&written, &["provider = \"searxng\"", &w.site.url()]);
}
