//! The calls that are not conversations.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{
    RequestBuilder, Response,
    multipart::{Form, Part},
};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    config::{Config, Service},
    text, web,
};

const DEADLINE: Duration = Duration::from_secs(120);

fn post(config: &Config, service: &Service, path: &str) -> Result<RequestBuilder> {
    let base = service.base_url.as_ref().context("it has no base_url")?;
    let request =
        web::service_client(config, &base.0)?.timeout(DEADLINE).build()?.post(base.join(path));
    let request = match &service.api_key {
        Some(key) => request.bearer_auth(key.expose()),
        None => request,
    };
    Ok(request.headers(service.headers.0.clone()))
}

pub(super) async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let response =
        request.send().await.map_err(|error| anyhow!("no answer ({})", web::cause(&error)))?;
    read_answer(response).await
}

pub(super) async fn read_answer<T: DeserializeOwned>(response: Response) -> Result<T> {
    let status = response.status();
    let body = web::read_body(response, 32 << 20).await?;
    match status.as_u16() {
        200..300 => serde_json::from_slice(&body).context("the answer was not understood"),
        401 => bail!("the key was refused (HTTP 401)"),
        _ => bail!("HTTP {status} {}", text::one_line(&String::from_utf8_lossy(&body), 200)),
    }
}

/// `name` must end as the audio's format does, which is all that servers go by.
pub async fn transcribe(config: &Config, name: &str, audio: Vec<u8>) -> Result<String> {
    #[derive(Deserialize)]
    struct Transcript {
        text: String,
    }
    let voice = config
        .voice
        .as_ref()
        .context("no transcriber is set up; the owner can add [voice] to the config")?;
    let file = Part::bytes(audio).file_name(name.replace(".oga", ".ogg"));
    let form = Form::new().text("model", voice.model.clone()).part("file", file);
    Ok(answer::<Transcript>(post(config, voice, "audio/transcriptions")?.multipart(form))
        .await?
        .text)
}

/// One vector of unit length for each text, none of which may be empty.
pub async fn embed(config: &Config, service: &Service, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
    #[derive(Deserialize)]
    struct Answer {
        data: Vec<Vector>,
    }
    #[derive(Deserialize)]
    struct Vector {
        /// Gemini leaves it out.
        index: Option<usize>,
        embedding: Vec<f32>,
    }
    let mut vectors = Vec::new();
    for batch in texts.chunks(64) {
        let body = serde_json::json!({ "model": service.model, "input": batch });
        let mut data =
            answer::<Answer>(post(config, service, "embeddings")?.json(&body)).await?.data;
        anyhow::ensure!(data.len() == batch.len(), "the answer has the wrong number of vectors");
        data.sort_by_key(|vector| vector.index);
        vectors.extend(data.into_iter().map(|Vector { embedding, .. }| {
            let length = embedding.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            embedding.into_iter().map(|x| x / length).collect()
        }));
    }
    Ok(vectors)
}
