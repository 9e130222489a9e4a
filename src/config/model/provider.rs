//! The providers that Lapwing has presets for, and the wire formats that they speak.

use std::fmt;

use serde::Deserialize;

/// A wire format. Which one a model is asked in is a separate matter from who serves it.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Chat,
    Responses,
    /// It comes with the provider `anthropic`, and cannot be chosen.
    #[serde(skip_deserializing)]
    Messages,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Chat => "Chat Completions",
            Self::Responses => "the Responses API",
            Self::Messages => "the Messages API",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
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

pub(super) struct Preset {
    pub base_url: &'static str,
    pub key_variable: Option<&'static str>,
    /// Used when no name is configured, so that a key alone is enough to start.
    pub model: Option<&'static str>,
}

impl Provider {
    /// In the order in which their keys are looked for in the environment.
    pub(super) const HOSTED: [Self; 7] = [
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
        <&str>::from(self).to_owned()
    }

    pub fn key_variable(self) -> Option<&'static str> {
        self.preset().key_variable
    }

    /// In tokens, for when neither the config nor the server says. Ollama silently cuts off what
    /// does not fit, so its smallest default has to be assumed.
    pub fn usual_window(self) -> usize {
        if self == Self::Ollama { 4096 } else { 128_000 }
    }

    pub(super) fn preset(self) -> Preset {
        let hosted =
            |base_url, key, model| Preset { base_url, key_variable: Some(key), model: Some(model) };
        match self {
            Self::OpenAi => hosted("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6-luna"),
            Self::Anthropic => {
                hosted("https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-sonnet-5")
            }
            Self::OpenRouter => {
                hosted("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "openrouter/auto")
            }
            Self::DeepSeek => {
                hosted("https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash")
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
