//! The `[model]` section, and what each provider needs filled in.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Length, Secret, WebUrl, load::Environment};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    Anthropic,
    OpenRouter,
    DeepSeek,
    Gemini,
    Groq,
    Mistral,
    Ollama,
}

struct Preset {
    base_url: &'static str,
    key_variable: Option<&'static str>,
    /// Used when no name is configured, so that a key alone is enough to start.
    model: Option<&'static str>,
}

impl Provider {
    /// In the order in which their keys are looked for in the environment.
    const HOSTED: [Self; 7] = [
        Self::OpenAi,
        Self::Anthropic,
        Self::OpenRouter,
        Self::DeepSeek,
        Self::Gemini,
        Self::Groq,
        Self::Mistral,
    ];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::HOSTED.into_iter().chain([Self::Ollama])
    }

    /// As the config spells it.
    pub fn key(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn key_variable(self) -> Option<&'static str> {
        self.preset().key_variable
    }

    fn preset(self) -> Preset {
        let hosted =
            |base_url, key, model| Preset { base_url, key_variable: Some(key), model: Some(model) };
        match self {
            Self::OpenAi => hosted("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-5-mini"),
            Self::Anthropic => {
                hosted("https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-sonnet-5")
            }
            Self::OpenRouter => {
                hosted("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto")
            }
            Self::DeepSeek => {
                hosted("https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-v4-flash")
            }
            Self::Gemini => hosted(
                "https://generativelanguage.googleapis.com/v1beta/openai",
                "GEMINI_API_KEY",
                "gemini-flash-latest",
            ),
            Self::Groq => {
                hosted("https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b")
            }
            Self::Mistral => {
                hosted("https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-small-latest")
            }
            Self::Ollama => {
                Preset { base_url: "http://localhost:11434/v1", key_variable: None, model: None }
            }
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    provider: Option<Provider>,
    name: Option<String>,
    base_url: Option<WebUrl>,
    api_key: Option<Secret>,
    stall_timeout: Option<Length>,
    context_tokens: Option<NonZeroUsize>,
    max_tokens: Option<NonZeroUsize>,
    reasoning_effort: Option<String>,
    extra: Map<String, Value>,
    prices: Option<Prices>,
    fallback: Vec<Section>,
    cheap: Option<Box<Section>>,
    choices: Vec<Section>,
}

/// Money for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub cached: Option<f64>,
    pub output: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Main,
    Fallback,
    /// For subagents, tasks and summaries.
    Cheap,
    /// Only for chats that pick it with `/model`.
    Choice,
}

/// `[voice]` or `[embeddings]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub model: String,
    pub base_url: Option<WebUrl>,
    pub api_key: Option<Secret>,
}

impl Service {
    /// Takes what is missing from the main model, whose key goes to no other server.
    pub fn fill_in(&mut self, main: Option<&Endpoint>) -> Result<()> {
        let main = main.filter(|main| main.provider != Provider::Anthropic);
        let url = self.base_url.clone().or(main.map(|main| main.base_url.clone()));
        let url = url.context("add `base_url`, the address of a server with OpenAI's API")?;
        let main = main.filter(|main| main.base_url.0.origin() == url.0.origin());
        self.api_key = self.api_key.take().or(main.and_then(|main| main.api_key.clone()));
        self.base_url = Some(url);
        Ok(())
    }
}

/// One model on one server.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub provider: Provider,
    pub name: String,
    pub base_url: WebUrl,
    pub api_key: Option<Secret>,
    pub stall_timeout: Option<Length>,
    pub context_tokens: usize,
    pub max_tokens: Option<NonZeroUsize>,
    pub reasoning_effort: Option<String>,
    /// Laid over every request's body.
    pub extra: Map<String, Value>,
    pub prices: Option<Prices>,
    pub purpose: Purpose,
}

/// The main model and then the others; none if neither the config nor the environment names one.
pub fn endpoints(section: Option<&Section>, env: &Environment) -> Result<Vec<Endpoint>> {
    let section = section.cloned().unwrap_or_default();
    let has_key = |provider: &Provider| {
        provider.preset().key_variable.is_some_and(|name| env.get(name).is_some())
    };
    let provider = match section.provider {
        Some(provider) => provider,
        None if section.base_url.is_some() || section.api_key.is_some() => Provider::OpenAi,
        None => match Provider::HOSTED.into_iter().find(has_key) {
            Some(provider) => provider,
            None if env.get("OPENAI_BASE_URL").is_some() => Provider::OpenAi,
            None if section.name.is_none() && section.fallback.is_empty() => return Ok(Vec::new()),
            None => bail!("[model] needs `provider` or `base_url` beside `name`"),
        },
    };
    let first = endpoint(&section, provider, env).context("[model]")?;
    let mut all = vec![first.clone()];
    let others = (section.fallback.iter().map(|it| (it, Purpose::Fallback, "model.fallback")))
        .chain(section.cheap.iter().map(|it| (&**it, Purpose::Cheap, "model.cheap")))
        .chain(section.choices.iter().map(|it| (it, Purpose::Choice, "model.choices")));
    for (spare, purpose, key) in others {
        ensure!(
            spare.fallback.is_empty() && spare.cheap.is_none() && spare.choices.is_empty(),
            "{key} cannot name further models; list them all under [model]"
        );
        let mut spare = spare.clone();
        // One that gives only a name is another model on the same server.
        if spare.provider.is_none() && spare.base_url.is_none() {
            spare.provider = Some(provider);
            spare.base_url = Some(first.base_url.clone());
            spare.api_key = spare.api_key.or(first.api_key.clone());
        }
        let provider = spare.provider.unwrap_or(Provider::OpenAi);
        all.push(Endpoint { purpose, ..endpoint(&spare, provider, env).context(key)? });
    }
    Ok(all)
}

fn endpoint(section: &Section, provider: Provider, env: &Environment) -> Result<Endpoint> {
    let preset = provider.preset();
    let official = WebUrl::builtin(preset.base_url);
    let usual = match env.get("OPENAI_BASE_URL").filter(|_| provider == Provider::OpenAi) {
        Some(url) => url.parse().context("OPENAI_BASE_URL")?,
        None => official.clone(),
    };
    let base_url = section.base_url.clone().unwrap_or(usual.clone());
    let same_server = |other: &WebUrl| base_url.0.origin() == other.0.origin();
    // A key found in the environment goes only to the server that it was set for.
    let found = preset.key_variable.filter(|_| same_server(&usual)).and_then(|key| env.secret(key));
    let api_key = section.api_key.clone().or(found);
    if let Some(variable) = preset.key_variable.filter(|_| same_server(&official)) {
        ensure!(api_key.is_some(), "there is no API key; set {variable}, or add `api_key`");
    }
    let name = section.name.clone().or(preset.model.map(str::to_owned));
    Ok(Endpoint {
        provider,
        name: name.context("add `name`, the model to use")?,
        base_url,
        api_key,
        stall_timeout: section.stall_timeout,
        // Ollama silently cuts off what does not fit, so its default has to be assumed.
        context_tokens: section
            .context_tokens
            .map_or(if provider == Provider::Ollama { 4096 } else { 128_000 }, usize::from),
        max_tokens: section.max_tokens,
        reasoning_effort: section.reasoning_effort.clone(),
        extra: section.extra.clone(),
        prices: section.prices,
        purpose: Purpose::Main,
    })
}
