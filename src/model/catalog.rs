//! The models that a server offers today.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, NaiveDate};
use serde::Deserialize;

use super::{http::Server, services::answer};
use crate::{
    config::{Api, Config, Endpoint},
    time,
    time::Zone,
};

const DEADLINE: Duration = Duration::from_secs(15);
const MOST_NAMED: usize = 12;
/// Servers list all of their models together, and only the name tells what each is for.
const NOT_FOR_CHAT: [&str; 9] = [
    "embed",
    "whisper",
    "transcribe",
    "tts",
    "dall-e",
    "gpt-image",
    "moderation",
    "realtime",
    "sora",
];

pub struct Listed {
    pub name: String,
    pub shutdown: Option<NaiveDate>,
}

#[derive(Deserialize)]
struct List {
    /// Ollama sends null while it has no models.
    data: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    id: String,
    shutdown_date: Option<Day>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Day {
    Written(String),
    UnixTime(i64),
}

impl Day {
    fn date(&self) -> Option<NaiveDate> {
        match self {
            Self::Written(text) => Some(NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?.0),
            Self::UnixTime(seconds) => Some(DateTime::from_timestamp(*seconds, 0)?.date_naive()),
        }
    }
}

/// Those that can hold a conversation and have not been shut down.
pub async fn chat_models(config: &Config, endpoint: &Endpoint) -> Result<Vec<Listed>> {
    list(&Server::new(config, endpoint)?).await
}

async fn list(server: &Server) -> Result<Vec<Listed>> {
    let request = match server.endpoint.api() {
        Api::Messages => server.get("models").query(&[("limit", 1000)]),
        Api::Chat | Api::Responses => server.get("models"),
    };
    let list: List = answer(request.timeout(DEADLINE)).await?;
    let today = time::local(time::now(), Zone::UTC).date_naive();
    let all = list.data.into_iter().flatten().map(|item| Listed {
        name: item.id.trim_start_matches("models/").to_owned(),
        shutdown: item.shutdown_date.and_then(|day| day.date()),
    });
    let alive = all.filter(|model| model.shutdown.is_none_or(|day| day > today));
    Ok(alive.filter(|model| !NOT_FOR_CHAT.iter().any(|it| model.name.contains(it))).collect())
}

/// A sentence that names what could replace a model that is gone, the most similar names first.
pub async fn advice(server: &Server) -> String {
    let gone = &server.endpoint.name;
    let mut names: Vec<String> = match list(server).await {
        Ok(all) => all.into_iter().map(|model| model.name).filter(|name| name != gone).collect(),
        Err(error) => {
            tracing::warn!("cannot list the models beside {gone}: {error:#}");
            return "Its server did not list its models.".to_owned();
        }
    };
    let likeness = |name: &str| strsim::jaro_winkler(name, gone);
    names.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
    let more = names.split_off(names.len().min(MOST_NAMED)).len();
    match (names.join(", ").as_str(), more) {
        ("", _) => "Its server lists no other model.".to_owned(),
        (names, 0) => format!("Its server now offers {names}."),
        (names, more) => format!("Its server now offers {names} and {more} more."),
    }
}
