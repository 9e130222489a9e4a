//! The `[model]` section, and what each provider needs filled in.

mod provider;

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
pub use provider::{Api, Provider};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Environment, Headers, Length, Secret, WebUrl};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Section {
    provider: Option<Provider>,
    name: Option<String>,
    base_url: Option<WebUrl>,
    api_key: Option<Secret>,
    api: Option<Api>,
    headers: Headers,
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
    /// The main model's, if this is on its server.
    #[serde(skip)]
    pub headers: Headers,
}

impl Service {
    /// Takes what is missing from the main model, whose key goes to no other server.
    pub fn fill_in(&mut self, main: Option<&Endpoint>) -> Result<()> {
        let main = main.filter(|main| main.provider != Provider::Anthropic);
        let url = self.base_url.clone().or(main.map(|main| main.base_url.clone()));
        let url = url.context("add `base_url`, the address of a server with OpenAI's API")?;
        let main = main.filter(|main| main.base_url.0.origin() == url.0.origin());
        self.api_key = self.api_key.take().or(main.and_then(|main| main.api_key.clone()));
        self.headers = main.map(|main| main.headers.clone()).unwrap_or_default();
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
    /// Without one, the format follows from the provider and its refusals.
    pub chosen_api: Option<Api>,
    pub headers: Headers,
    pub stall_timeout: Option<Length>,
    pub context_tokens: Option<usize>,
    pub max_tokens: Option<usize>,
    pub reasoning_effort: Option<String>,
    /// Laid over every request's body.
    pub extra: Map<String, Value>,
    pub prices: Option<Prices>,
    pub purpose: Purpose,
}

impl Endpoint {
    /// The wire format to try first.
    pub fn api(&self) -> Api {
        match self.chosen_api {
            Some(api) => api,
            None if self.provider == Provider::Anthropic => Api::Messages,
            None if self.is_on("api.openai.com") => Api::Responses,
            None => Api::Chat,
        }
    }

    /// Whether its server is `domain` or a host below it.
    pub fn is_on(&self, domain: &str) -> bool {
        let below = self.base_url.0.host_str().and_then(|host| host.strip_suffix(domain));
        below.is_some_and(|labels| labels.is_empty() || labels.ends_with('.'))
    }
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
            spare.api = spare.api.or(first.chosen_api);
            let own_headers = std::mem::replace(&mut spare.headers, first.headers.clone());
            spare.headers.0.extend(own_headers.0);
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
    ensure!(
        provider != Provider::Anthropic || section.api.is_none(),
        "the provider anthropic has one API of its own; remove `api`"
    );
    let name = section.name.clone().or(preset.model.map(str::to_owned));
    Ok(Endpoint {
        provider,
        name: name.context("add `name`, the model to use")?,
        base_url,
        api_key,
        stall_timeout: section.stall_timeout,
        chosen_api: section.api,
        headers: section.headers.clone(),
        context_tokens: section.context_tokens.map(usize::from),
        max_tokens: section.max_tokens.map(usize::from),
        reasoning_effort: section.reasoning_effort.clone(),
        extra: section.extra.clone(),
        prices: section.prices,
        purpose: Purpose::Main,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_openais_own_hosts_default_to_responses() {
        let api = |settings: &str| {
            let section = toml::from_str(&format!("api_key = 'k'\n{settings}")).unwrap();
            endpoints(Some(&section), &Environment::default()).unwrap()[0].api()
        };
        assert_eq!(api("provider = 'openai'"), Api::Responses);
        assert_eq!(api("base_url = 'https://eu.api.openai.com/v1'"), Api::Responses);
        assert_eq!(api("provider = 'openai'\napi = 'chat'"), Api::Chat);
        assert_eq!(api("base_url = 'https://notapi.openai.com/v1'"), Api::Chat);
        assert_eq!(api("provider = 'anthropic'"), Api::Messages);
    }
}
