//! Reading `config.toml` and the environment, with errors that point at the line.

use anyhow::{Context, Result, anyhow, ensure};
use toml::{
    Spanned,
    de::{DeTable, DeValue, Deserializer},
};

use super::{Config, Environment, Home, Secret, model, read_text, redact};
use crate::text;

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.config();
        Self::parse(&read_text(&path)?, &Environment::read(home)?)
            .map_err(|error| anyhow!("{}: {}", path.display(), redact(&format!("{error:#}"))))
    }

    pub fn parse(source: &str, env: &Environment) -> Result<Self> {
        let explain = |error: &toml::de::Error| {
            let line = line_at(source, error.span().map_or(0, |span| span.start));
            (line, with_suggestion(error.message()))
        };
        let mut table = DeTable::parse(source).map_err(|error| {
            let (line, why) = explain(&error);
            anyhow!("line {line}: {why}")
        })?;
        for (_, value) in table.get_mut().iter_mut() {
            expand(value, source, env)?;
        }
        let mut config: Self = serde_path_to_error::deserialize(Deserializer::from(table))
            .map_err(|error| {
                let (line, why) = explain(error.inner());
                anyhow!("line {line}: {}: {why}", error.path())
            })?;
        config.discord.refuse_telegrams_keys()?;
        config.search.fit_to_provider()?;
        for (name, server) in &config.mcp {
            ensure!(
                server.command.is_some() != server.url.is_some(),
                "[mcp.{name}] needs one of `command` and `url`"
            );
            ensure!(
                server.oauth == <_>::default()
                    || (server.url.is_some() && !server.headers.0.contains_key("authorization")),
                "[mcp.{name}.oauth] has no effect beside `command` or an Authorization header; \
                 remove one of them"
            );
            ensure!(
                server.oauth.client_secret.is_none() || server.oauth.client_id.is_some(),
                "[mcp.{name}.oauth] has a `client_secret`, so it needs its `client_id`"
            );
            let is_secret = |name: &str| {
                ["KEY", "TOKEN", "SECRET", "PASS"].iter().any(|it| name.to_uppercase().contains(it))
            };
            server
                .env
                .iter()
                .filter(|(name, _)| is_secret(name))
                .for_each(|(_, value)| drop(Secret::new(value)));
        }
        ensure!(
            config.http.listen.is_none() || config.http.token.is_some(),
            "http.listen needs http.token; make one with `openssl rand -hex 24`"
        );
        config.fill_in(env)?;
        Ok(config)
    }

    fn fill_in(&mut self, env: &Environment) -> Result<()> {
        for (setting, variable) in [
            (&mut self.telegram.token, "TELEGRAM_BOT_TOKEN"),
            (&mut self.discord.token, "DISCORD_BOT_TOKEN"),
            (&mut self.search.api_key, "BRAVE_API_KEY"),
        ] {
            *setting = setting.take().or_else(|| env.secret(variable));
        }
        self.timezone = self.timezone.or_else(|| {
            let named = env.get("TZ").and_then(|name| name.parse().ok());
            named.or_else(|| iana_time_zone::get_timezone().ok()?.parse().ok())
        });
        let either_case = |name: &str| env.get(name).or_else(|| env.get(&name.to_lowercase()));
        let mut usual = ["HTTPS_PROXY", "ALL_PROXY", "HTTP_PROXY"].into_iter();
        if self.proxy.is_none()
            && let Some((name, value)) = usual.find_map(|name| Some((name, either_case(name)?)))
        {
            let source = || format!("it sets no `proxy`, and the variable {name} is not one");
            self.proxy = Some(value.parse().with_context(source)?);
        }
        self.no_proxy = either_case("NO_PROXY").unwrap_or_default().to_owned();
        self.models = model::endpoints(self.model.as_ref(), env)?;
        for (service, name) in
            [(&mut self.voice, "[voice]"), (&mut self.embeddings, "[embeddings]")]
        {
            service.iter_mut().try_for_each(|it| it.fill_in(self.models.first())).context(name)?;
        }
        Ok(())
    }
}

fn line_at(source: &str, offset: usize) -> usize {
    source.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// Adds the nearest valid name to serde's "unknown field `a`, expected one of `b`, `c`".
fn with_suggestion(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let meant = names.next().and_then(|unknown| text::nearest(unknown, names));
    let message = message.replace("unknown field", "unknown key");
    match meant.filter(|_| message.starts_with("unknown")) {
        Some(meant) => format!("{message}; did you mean `{meant}`?"),
        None => message,
    }
}

/// Replaces `${NAME}` inside strings, after parsing, so that a value cannot become syntax.
fn expand(value: &mut Spanned<DeValue<'_>>, source: &str, env: &Environment) -> Result<()> {
    let start = value.span().start;
    match value.get_mut() {
        DeValue::String(text) if text.contains("${") => {
            let line = line_at(source, start);
            let mut parts = text.split("${");
            let mut expanded = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                let (name, rest) = part
                    .split_once('}')
                    .with_context(|| format!("line {line}: `${{` has no closing `}}`"))?;
                expanded += env.get(name).with_context(|| {
                    format!("line {line}: {name} is not set; export it, or put it in .env here")
                })?;
                expanded += rest;
            }
            *text = expanded.into();
            Ok(())
        }
        DeValue::Array(items) => items.iter_mut().try_for_each(|item| expand(item, source, env)),
        DeValue::Table(table) => {
            table.iter_mut().try_for_each(|(_, item)| expand(item, source, env))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Provider;

    fn parse(source: &str, variables: &[(&str, &str)]) -> Result<Config> {
        let pairs = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Config::parse(source, &Environment(pairs.collect()))
    }

    #[test]
    fn the_environment_alone_is_a_config() {
        let variables = [
            ("TELEGRAM_BOT_TOKEN", " 1:a "),
            ("DISCORD_BOT_TOKEN", "Bot b"),
            ("GROQ_API_KEY", "c"),
        ];
        let config = parse("", &variables).unwrap();
        assert_eq!(config.telegram.token.unwrap().expose(), "1:a");
        assert_eq!(config.discord.token.unwrap().expose(), "b");
        assert_eq!(config.models[0].provider, Provider::Groq);
        assert!(parse("", &[]).unwrap().models.is_empty());
    }

    #[test]
    fn a_key_from_the_environment_goes_only_to_its_own_server() {
        let source = "[model]\nbase_url = 'http://localhost:8080/v1'";
        assert!(parse(source, &[("OPENAI_API_KEY", "k")]).unwrap().models[0].api_key.is_none());
    }

    #[test]
    fn errors_name_the_line_the_key_and_the_fix() {
        for (source, expected) in [
            ("\n[telegram]\nonwers = [1]", &["line 3", "onwers", "did you mean `owners`"][..]),
            ("[telegram]\nowners = ['@ann']", &["line 2", "telegram.owners", "use the number"]),
            ("timezone = 'Mars'", &["line 1", "timezone", "Europe/Berlin"]),
            ("[search]\napi_key = '${NOPE}'", &["line 2", "NOPE is not set"]),
            ("[model]\nprovider = 'groq'", &["GROQ_API_KEY"]),
            ("[model]\nprovider = 'antropic'", &["did you mean `anthropic`"]),
            ("[web]\nallow_private = ['10.0.0.0/99']", &["192.168.1.0/24"]),
            ("[discord]\ndrafts = false", &["discord.drafts", "only [telegram]"]),
            ("[discord]\nfiles_dir = '/srv'", &["discord.files_dir", "only [telegram]"]),
            ("[telegram]\nfiles_dir = 'srv'", &["telegram.files_dir", "must start with /"]),
            ("a = ", &["line 1"]),
        ] {
            let error = format!("{:#}", parse(source, &[]).unwrap_err());
            assert!(expected.iter().all(|part| error.contains(part)), "{error}");
        }
    }
}
