//! A model's failures, sorted once by what the caller should do next.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::{config::redact, text, time};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{sentence}")]
pub struct Fault {
    pub kind: FaultKind,
    /// The cause and the remedy, for the chat.
    pub sentence: String,
    /// The server's own words, in lower case.
    pub(super) said: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// Worth trying again, after this long if the server said so.
    Passing(Option<Duration>),
    Stalled,
    Empty,
    /// Nothing will work here until a person fixes the key, the account or the name.
    Unusable,
    /// This request will never be accepted.
    Rejected,
    /// With the model's window, if the server named it.
    Overflow(Option<usize>),
    /// It holds reasoning that was made under another prefix.
    StaleThinking,
}

const NO_MONEY: [&str; 7] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "billing_error",
    "insufficient balance",
    "credit balance is too low",
];
const OVERFLOW: [&str; 9] = [
    "context_length_exceeded",
    "exceed_context_size",
    "exceeds the context window",
    "maximum context length",
    "input token count",
    "reduce the length of the messages",
    "exceeds the available context size",
    "maximum prompt length",
    "prompt is too long",
];
const BAD_KEY: [&str; 3] = ["api key not valid", "api_key_invalid", "valid api key"];

impl Fault {
    pub fn new(kind: FaultKind, sentence: impl AsRef<str>) -> Self {
        Self { kind, sentence: redact(sentence.as_ref()), said: String::new() }
    }

    pub fn broken_off(why: &str) -> Self {
        let sentence = format!("The model's answer broke off ({why}), so please try again.");
        Self::new(FaultKind::Passing(None), sentence)
    }

    /// Sorts an error response. Errors that arrive inside a stream have no `status` of their own.
    pub fn refusal(status: Option<u16>, headers: &HeaderMap, body: &str) -> Self {
        use FaultKind::{Overflow, Passing, Rejected, StaleThinking, Unusable};
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let coded = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let typed = (error["type"] == "invalid_request_error").then_some(400);
        let status = status.or(coded).or(typed).unwrap_or(500);
        let message = error["message"].as_str().or(error.as_str()).unwrap_or_default();
        let said = match text::one_line(&redact(message), 200).trim_end_matches('.') {
            "" => format!("HTTP {status}"),
            message => format!("HTTP {status}: {message}"),
        };
        let lower = body.to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let (kind, cause, remedy) = match status {
            _ if status == 402 || mentions(&NO_MONEY) => {
                (Unusable, "The model's account has no credit left", "top it up or raise its limit")
            }
            _ if status == 401 || (status < 500 && mentions(&BAD_KEY)) => {
                // The message may quote part of the key.
                let sentence = format!(
                    "The model's provider refused the API key (HTTP {status}), so check \
                     model.api_key and restart."
                );
                return Self::new(Unusable, sentence);
            }
            _ if status == 413 || (status != 429 && mentions(&OVERFLOW)) => (
                Overflow(window(&lower)),
                "This is too long for the model",
                "send /new to start afresh, or give the model a larger context",
            ),
            400 if lower.contains("thinking")
                && mentions(&["signature", "cannot be modified"])
                && !lower.contains("thought") =>
            {
                (StaleThinking, "The model refused its earlier reasoning", "send /new")
            }
            400 if lower.contains("tool_use_failed") => {
                (Passing(None), "The model garbled a tool call", "try again")
            }
            403 => (Unusable, "The model's provider denied access", "check the key's permissions"),
            404 => (Unusable, "The model was not found", "check model.name and model.base_url"),
            429 => (Passing(retry_after(headers)), "The model is rate limited", "try again later"),
            408 | 409 | 500.. => {
                (Passing(retry_after(headers)), "The model's server is failing", "try again later")
            }
            _ => (Rejected, "The model refused the request", "rephrase it or send /new"),
        };
        let forbidden = headers.get("x-should-retry").is_some_and(|value| value == "false");
        let kind = if forbidden && matches!(kind, Passing(_)) { Rejected } else { kind };
        Self {
            said: text::clip(&lower, 2000),
            ..Self::new(kind, format!("{cause} ({said}), so {remedy}."))
        }
    }
}

/// Overflow errors name the request's size and the window, in any order. The window is the one
/// that follows its name, or else precedes the word "maximum".
fn window(error: &str) -> Option<usize> {
    let patterns = r#"(?:n_ctx"?:|context (?:length|size|window)(?: is| of)?|prompt length is|allowed|limit) ?\(?([0-9]{3,})|([0-9]{3,}) maximum"#;
    let error = error.replace(',', "");
    let found = regex::Regex::new(patterns).ok()?.captures(&error)?;
    found.get(1).or(found.get(2))?.as_str().parse().ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds =
        |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    header("retry-after-ms").and_then(|text| seconds(text, 0.001)).or_else(|| {
        let text = header("retry-after")?;
        let date = || chrono::DateTime::parse_from_rfc2822(text).ok();
        seconds(text, 1.0).or_else(|| Some(time::to_std(date()?.timestamp_millis() - time::now())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_providers_overflow_error_teaches_its_window() {
        for (message, window) in [
            (
                "This model's maximum context length is 8192 tokens. However, you requested 9000",
                Some(8192),
            ),
            ("prompt is too long: 213462 tokens > 200000 maximum", Some(200_000)),
            ("request (2515 tokens) exceeds the available context size (2048 tokens)", Some(2048)),
            (
                "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)",
                Some(1_048_576),
            ),
            (
                "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
                Some(32768),
            ),
            (
                "This model's maximum prompt length is 131072 but the request contains 140000",
                Some(131_072),
            ),
            ("Please reduce the length of the messages or completion", None),
            ("Your input exceeds the context window of this model", None),
        ] {
            let body = serde_json::json!([{ "error": { "message": message } }]).to_string();
            let fault = Fault::refusal(Some(400), &HeaderMap::new(), &body);
            assert_eq!(fault.kind, FaultKind::Overflow(window), "{message}");
        }
    }
}
