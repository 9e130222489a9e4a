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
    Overflow,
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
        Self { kind, sentence: redact(sentence.as_ref()) }
    }

    pub fn broken_off(why: &str) -> Self {
        let sentence = format!("The model's answer broke off ({why}), so please try again.");
        Self::new(FaultKind::Passing(None), sentence)
    }

    /// Sorts an error response. Errors that arrive inside a stream have no `status` of their own.
    pub fn refusal(status: Option<u16>, headers: &HeaderMap, body: &str) -> Self {
        use FaultKind::{Overflow, Passing, Rejected, Unusable};
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let coded = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = status.or(coded).unwrap_or(500);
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
                Overflow,
                "This conversation is too long for the model",
                "send /new to start afresh",
            ),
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
        Self::new(kind, format!("{cause} ({said}), so {remedy}."))
    }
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
