//! Trying out a model.

use std::time::Duration;

use super::{Finding, Grade};
use crate::{
    config::{Config, Provider},
    model::Models,
    web,
};

const MODEL_PATIENCE: Duration = Duration::from_secs(45);

pub async fn model(config: &Config, number: usize) -> Finding {
    let Some(endpoint) = config.models.get(number) else {
        return Finding::new(
            Grade::Warning,
            "model",
            "none is set up, so only commands work; run `lapwing init`",
        );
    };
    let (name, part) = (&endpoint.name, format!("model {}", endpoint.name));
    let tried = async { anyhow::Ok(Models::new(config)?.try_out(number).await?) };
    match tokio::time::timeout(MODEL_PATIENCE, tried).await {
        Err(_) => {
            let grade =
                if web::is_local(&endpoint.base_url.0) { Grade::Warning } else { Grade::Failure };
            Finding::new(
                grade,
                &part,
                "no answer in 45 s; check that its server is running and has loaded it",
            )
        }
        Ok(Ok(())) if endpoint.context_tokens < 8000 => {
            let how = if endpoint.provider == Provider::Ollama {
                "OLLAMA_CONTEXT_LENGTH"
            } else {
                "the server's context"
            };
            Finding::new(
                Grade::Warning,
                &part,
                format!(
                    "{name} answers, but the tools nearly fill its window; raise {how} and model.context_tokens to 16384"
                ),
            )
        }
        Ok(outcome) => Finding::of(&part, outcome.map(|()| "answers".to_owned())),
    }
}
