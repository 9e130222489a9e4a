//! Trying out what is configured, for `doctor` and `init`. Nothing here polls or connects as the
//! bot, so it is safe beside a running gateway.

use std::{fmt, time::Duration};

use anyhow::Result;

use crate::{
    channels,
    chat::Platform,
    config::{Config, Provider},
    model::{self, Models},
    web::{self, Query, Search},
};

const MODEL_PATIENCE: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, PartialEq)]
pub enum Grade {
    Fine,
    /// Not set up, which is a choice.
    Off,
    Warning,
    Failure,
}

pub struct Finding {
    pub grade: Grade,
    pub part: String,
    /// What was found or, if that is bad, the cause and the fix.
    pub text: String,
}

impl Finding {
    pub fn new(grade: Grade, part: &str, text: impl Into<String>) -> Self {
        Self { grade, part: part.to_owned(), text: text.into() }
    }

    pub fn of(part: &str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(text) => Self::new(Grade::Fine, part, text),
            Err(error) => Self::new(Grade::Failure, part, format!("{error:#}")),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grade = match self.grade {
            Grade::Fine => "ok",
            Grade::Off => "off",
            Grade::Warning => "warn",
            Grade::Failure => "FAIL",
        };
        write!(f, "{grade:4} {}: {}", self.part, self.text)
    }
}

pub async fn channel(config: &Config, platform: Platform) -> Finding {
    let part = platform.key();
    let bot = match channels::identify(config, platform).await {
        None => return Finding::new(Grade::Off, part, "no token"),
        Some(Err(error)) if error.to_string().contains("token") => {
            return Finding::of(part, Err(error));
        }
        Some(Err(error)) => {
            return Finding::new(
                Grade::Failure,
                part,
                format!("{error}; check the network, or set `proxy`"),
            );
        }
        Some(Ok(bot)) => bot,
    };
    let (grade, more) = match (platform, bot.reads_everything) {
        (_, true) => (Grade::Fine, ""),
        (Platform::Telegram, _) => (
            Grade::Warning,
            " Privacy mode hides mentions in groups: send @BotFather /setprivacy, choose Disable, and add the bot to them again.",
        ),
        _ => (
            Grade::Failure,
            " The Message Content intent is off: switch it on under Privileged Gateway Intents on the Bot page of the Developer Portal.",
        ),
    };
    let how = if platform == Platform::Discord { "invite it with" } else { "write to it at" };
    Finding::new(
        grade,
        part,
        format!("{}; {how} {} .{more}", bot.name, bot.link).trim_end_matches(" .").to_owned(),
    )
}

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

pub async fn search(config: &Config) -> Finding {
    if config.search.api_key.is_none() {
        return Finding::new(Grade::Off, "search", "no BRAVE_API_KEY");
    }
    let query = Query { text: "lapwing".to_owned(), count: 1, freshness: None };
    Finding::of(
        "search",
        Search::default().find(config, &query).await.map(|_| "answers".to_owned()),
    )
}

pub async fn voice(config: &Config) -> Finding {
    if config.voice.is_none() {
        return Finding::new(Grade::Off, "voice", "no [voice], so voice notes are not transcribed");
    }
    // Half a second of silence: 16-bit mono at 16 kHz.
    let header = b"RIFF\xa4\x3e\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\x80\x3e\0\0";
    let heard =
        model::transcribe(config, "silence.wav", [&header[..], &[0; 16_000]].concat()).await;
    let explained = heard.map_err(|error| {
        anyhow::anyhow!("{error:#}; check the model, base_url and api_key under [voice]")
    });
    Finding::of("voice", explained.map(|_| "answers".to_owned()))
}
