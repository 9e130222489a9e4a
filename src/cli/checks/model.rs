//! Trying out a model, with the tools that a chat would offer it.

use std::time::Duration;

use super::{Finding, Grade};
use crate::{
    config::{Config, Endpoint, Provider},
    model::{self, Models, Trial},
    tools::Toolbox,
    web,
};

const PATIENCE: Duration = Duration::from_secs(45);
/// The tools and the prompt take about a third of a window this small.
const SMALL_WINDOW: usize = 8000;

pub async fn model(config: &Config, tools: &Toolbox, number: usize) -> Finding {
    let Some(endpoint) = config.models.get(number) else {
        let text = "none is set up, so only commands work; run `lapwing init`";
        return Finding::new(Grade::Warning, "model", text);
    };
    let part = format!("model {}", endpoint.name);
    let trial = async {
        anyhow::Ok(Models::new(config)?.try_out(number, tools.first_block(config)).await?)
    };
    match tokio::time::timeout(PATIENCE, trial).await {
        Ok(Ok(trial)) => match warnings(config, endpoint, trial).await.join("; ").as_str() {
            "" => Finding::new(Grade::Fine, &part, "answers when offered the tools"),
            warnings => Finding::new(Grade::Warning, &part, format!("answers, but {warnings}")),
        },
        Ok(Err(error)) => Finding::of(&part, Err(error)),
        Err(_) if web::is_local(&endpoint.base_url.0) => Finding::new(
            Grade::Warning,
            &part,
            "no refusal, but no answer in 45 s either; without a GPU, a first answer can take minutes",
        ),
        Err(_) => Finding::new(Grade::Failure, &part, "no answer in 45 s; check its server"),
    }
}

async fn warnings(config: &Config, endpoint: &Endpoint, trial: Trial) -> Vec<String> {
    let mut all = trial.overrides;
    if trial.window < SMALL_WINDOW {
        let setting = if endpoint.provider == Provider::Ollama {
            "OLLAMA_CONTEXT_LENGTH"
        } else {
            "the server's context and model.context_tokens"
        };
        all.push(format!(
            "the tools nearly fill its window of {} tokens, so raise {setting} to 65536 or as near \
             as memory allows",
            trial.window
        ));
    }
    // A server that has no list of models has no shutdown dates either.
    let listed = model::chat_models(config, endpoint).await.unwrap_or_default();
    let shutdown = listed.iter().find(|it| it.name == endpoint.name).and_then(|it| it.shutdown);
    all.extend(
        shutdown.map(|day| format!("it shuts down on {day}, so change model.name before then")),
    );
    all
}
