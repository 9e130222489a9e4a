//! Trying out what is configured, for `doctor` and `init`. Nothing here polls or connects as the
//! bot, so it is safe beside a running gateway.

mod channel;
mod model;

use std::fmt;

use anyhow::Result;
pub use channel::channel;
pub use model::model;

use crate::{
    config::Config,
    model::transcribe,
    web::{Query, Search},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Grade {
    Fine,
    /// The feature is not set up. That is not an error.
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

pub async fn search(config: &Config) -> Finding {
    if !config.search.is_set_up() {
        return Finding::new(
            Grade::Off,
            "search",
            "no BRAVE_API_KEY, and no SearXNG under [search]",
        );
    }
    let provider = config.search.provider;
    match Search::default().find(config, &Query::of_any_date("lapwing", 1)).await {
        Ok(results) if results.notes.is_empty() => {
            Finding::new(Grade::Fine, "search", format!("{provider} answers"))
        }
        Ok(results) => Finding::new(Grade::Warning, "search", results.notes.join(". ")),
        Err(error) => Finding::of("search", Err(error)),
    }
}

pub async fn voice(config: &Config) -> Finding {
    if config.voice.is_none() {
        return Finding::new(Grade::Off, "voice", "no [voice], so voice notes are not transcribed");
    }
    // Half a second of silence: 16-bit mono at 16 kHz.
    let header = b"RIFF\xa4\x3e\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\x80\x3e\0\0";
    let heard = transcribe(config, "silence.wav", [&header[..], &[0; 16_000]].concat()).await;
    let explained = heard.map_err(|error| {
        anyhow::anyhow!("{error:#}; check the model, base_url and api_key under [voice]")
    });
    Finding::of("voice", explained.map(|_| "answers".to_owned()))
}
