//! What Ollama's own API says about a model. Its OpenAI interface cuts off a long prompt in
//! silence, and replaces the model's temperature and `top_p` with 1 unless a request names them.

use std::collections::BTreeMap;

use anyhow::Result;
use reqwest::{Method, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{http::Server, services::read_answer};

#[derive(Clone, Copy)]
pub struct Loaded {
    pub window: Option<usize>,
    pub sampling: Sampling,
}

#[derive(Clone, Copy)]
pub struct Sampling {
    temperature: f64,
    top_p: f64,
}

impl Sampling {
    pub fn add_to(self, body: &mut Value) {
        body["temperature"] = self.temperature.into();
        body["top_p"] = self.top_p.into();
    }
}

/// What Ollama itself uses for a model that names none.
const USUAL: Sampling = Sampling { temperature: 0.8, top_p: 0.9 };

#[derive(Deserialize)]
struct Shown {
    /// One name and value on each line.
    parameters: Option<String>,
    model_info: Option<BTreeMap<String, Value>>,
}

impl Shown {
    fn parameter(&self, name: &str) -> Option<f64> {
        let mut pairs = self.parameters.as_ref()?.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|(key, _)| *key == name)?.1.trim().parse().ok()
    }

    fn trained_window(&self) -> Option<usize> {
        let mut facts = self.model_info.iter().flatten();
        let (_, length) = facts.find(|(key, _)| key.ends_with(".context_length"))?;
        length.as_u64()?.try_into().ok()
    }
}

#[derive(Deserialize)]
struct Running {
    models: Vec<Runner>,
}

#[derive(Deserialize)]
struct Runner {
    name: String,
    context_length: Option<usize>,
}

/// Loads the model, since its window depends on the machine's memory and is chosen only then.
/// `None` if the server has no such route, or no such model.
pub async fn load(server: &Server) -> Result<Option<Loaded>> {
    let name = &server.endpoint.name;
    let Some(shown) = call::<Shown>(server, Method::POST, "show").await? else { return Ok(None) };
    let window = if name.ends_with("cloud") {
        shown.trained_window()
    } else {
        // With no prompt, this only loads the model.
        call::<serde::de::IgnoredAny>(server, Method::POST, "generate").await?;
        let running = call::<Running>(server, Method::GET, "ps").await?;
        let names = [name.clone(), format!("{name}:latest")];
        let mut runners = running.into_iter().flat_map(|running| running.models);
        runners.find(|runner| names.contains(&runner.name)).and_then(|it| it.context_length)
    };
    let sampling = Sampling {
        temperature: shown.parameter("temperature").unwrap_or(USUAL.temperature),
        top_p: shown.parameter("top_p").unwrap_or(USUAL.top_p),
    };
    Ok(Some(Loaded { window: window.filter(|tokens| *tokens > 0), sampling }))
}

async fn call<T: DeserializeOwned>(
    server: &Server,
    method: Method,
    verb: &str,
) -> Result<Option<T>> {
    let mut request = server.beside_v1(method.clone(), &format!("api/{verb}"));
    if method == Method::POST {
        request = request.json(&json!({ "model": server.endpoint.name, "stream": false }));
    }
    let response = request.send().await?;
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    read_answer(response).await.map(Some)
}
