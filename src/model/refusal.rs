//! From a server's error to a fault that names the cause and the remedy.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{Fault, FaultKind};
use crate::{config::redact, text, time};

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
const NO_SUCH_MODEL: [&str; 8] = [
    "model_not_found",
    "model_decommissioned",
    "has been decommissioned",
    "has been deprecated",
    "not a valid model",
    "invalid model",
    "invalid_model",
    "model not exist",
];
const NO_TOOLS: [&str; 5] = [
    "does not support tools",
    "support tool use",
    "tools are not supported",
    "tool calling is not supported",
    "enable-auto-tool-choice",
];
const FILTERED: [&str; 5] =
    ["invalid_prompt", "content_filter", "content_policy", "moderation", "content exists risk"];

impl Fault {
    /// Sorts an error response. Errors that arrive inside a stream have no `status` of their own.
    pub(super) fn refusal(status: Option<u16>, headers: &HeaderMap, body: &str) -> Self {
        // A proxy's error page is not JSON, and then there is only the status to go by.
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let error = error_in(&json);
        let refusal = Refusal {
            status: status.unwrap_or_else(|| status_of(error)),
            lower: body.to_lowercase(),
            wait: wait_in_headers(headers).or_else(|| wait_in_body(error)),
        };
        let status = refusal.status;
        if status == 401 || (status < 500 && refusal.mentions(&BAD_KEY)) {
            // The server's message is left out, since it may quote part of the key.
            let sentence = format!(
                "The model's provider refused the API key (HTTP {status}), so check model.api_key \
                 and restart."
            );
            return Self::new(FaultKind::Unusable, sentence);
        }
        let (mut kind, cause, remedy) = refusal.sorted();
        let may_retry = headers.get("x-should-retry").is_none_or(|value| value != "false");
        if !may_retry && matches!(kind, FaultKind::Passing(_)) {
            kind = FaultKind::Rejected;
        }
        let remedy = match kind {
            FaultKind::Passing(Some(wait)) => {
                format!("try again in {}", time::show_duration(time::from_std(wait)))
            }
            _ => remedy.to_owned(),
        };
        let quoted = match text::one_line(&redact(&message_of(error)), 300).trim_end_matches('.') {
            "" => format!("HTTP {status}"),
            message => format!("HTTP {status}: {message}"),
        };
        Self {
            said: text::clip(&refusal.lower, 2000),
            status: Some(status),
            ..Self::new(kind, format!("{cause} ({quoted}), so {remedy}."))
        }
    }
}

struct Refusal {
    status: u16,
    /// The whole body in lower case.
    lower: String,
    wait: Option<Duration>,
}

impl Refusal {
    fn mentions(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.lower.contains(sign))
    }

    /// Its kind, its cause and its remedy. The first arm that fits decides.
    fn sorted(&self) -> (FaultKind, &'static str, &'static str) {
        use FaultKind::{Gone, Overflow, Passing, Rejected, StaleThinking, TooLarge, Unusable};
        let status = self.status;
        match status {
            _ if status == 402 || self.mentions(&NO_MONEY) => {
                (Unusable, "The model's account has no credit left", "top it up or raise its limit")
            }
            // No wait helps a request that is larger than a whole minute's allowance.
            413 | 429
                if self.mentions(&["request too large"]) && self.mentions(&["tokens per"]) =>
            {
                (
                    Overflow(None),
                    "This is more than the account may send in a minute",
                    "raise its limit, or lower model.context_tokens and model.max_tokens",
                )
            }
            _ if status != 429 && self.mentions(&OVERFLOW) => (
                Overflow(window(&self.lower)),
                "This is too long for the model",
                "send /new to start afresh, or give the model a larger context",
            ),
            413 => (
                TooLarge,
                "The request is too large for the model's server",
                "send less at once, or raise the size limit of that server or its proxy",
            ),
            400 | 404 if self.is_about_old_reasoning() => {
                (StaleThinking, "The model refused its earlier reasoning", "send /new")
            }
            400 if self.mentions(&["tool_use_failed"]) => {
                (Passing(None), "The model garbled a tool call", "try again")
            }
            400 | 404 if self.mentions(&["v1/responses"]) && self.mentions(&["supported"]) => (
                Unusable,
                "The model needs OpenAI's Responses API",
                "set model.api = \"responses\" on a server that has it, or choose another model",
            ),
            400 | 404 if self.mentions(&NO_TOOLS) => (
                Unusable,
                "The model cannot use tools",
                "set model.name to one that can, or switch tool calls on in its server",
            ),
            400 | 403 if self.mentions(&["anthropic-workspace-id"]) => (
                Unusable,
                "The model's key needs a workspace",
                "put its id in model.headers, as anthropic-workspace-id",
            ),
            _ if status == 404 || (status < 500 && self.mentions(&NO_SUCH_MODEL)) => {
                (Gone, "The model was not found", "check model.name and model.base_url")
            }
            400 | 403 if self.mentions(&FILTERED) => {
                (Rejected, "The provider's content filter refused this", "rephrase it or send /new")
            }
            403 => (Unusable, "The model's provider denied access", "check the key's permissions"),
            429 if self.mentions(&["perday"]) => (
                Unusable,
                "The model's daily quota is used up",
                "wait until the provider renews it, or raise it",
            ),
            429 => (Passing(self.wait), "The model is rate limited", "try again later"),
            408 | 409 | 500.. => {
                (Passing(self.wait), "The model's server is failing", "try again later")
            }
            _ => (
                Rejected,
                "The model's server refused the request",
                "check the settings under [model] with `lapwing doctor`, and if they pass, start \
                 a new conversation",
            ),
        }
    }

    fn is_about_old_reasoning(&self) -> bool {
        // Gemini's thought signatures are missing rather than stale, and have a remedy of their own.
        let is_a_signed_block = self.mentions(&["thinking"])
            && self.mentions(&["signature", "cannot be modified"])
            && !self.mentions(&["thought"]);
        is_a_signed_block
            || self.mentions(&["'rs_", "encrypted content", "invalid_encrypted_content"])
    }
}

/// Gemini wraps its error in a list, and Mistral's is not wrapped at all.
fn error_in(json: &Value) -> &Value {
    let json = json.get(0).unwrap_or(json);
    json.get("error").filter(|error| !error.is_null()).unwrap_or(json)
}

/// The status that an error inside a stream stands for.
fn status_of(error: &Value) -> u16 {
    if let Some(status) = error["code"].as_u64().and_then(|code| u16::try_from(code).ok()) {
        return status;
    }
    let names = [&error["code"], &error["type"]].into_iter().filter_map(Value::as_str);
    let mut statuses = names.filter_map(|name| match name {
        "rate_limit_exceeded" | "rate_limit_error" | "slow_down" => Some(429),
        "model_not_found" => Some(404),
        _ if ["invalid_", "unsupported_", "_policy", "image"]
            .iter()
            .any(|it| name.contains(it)) =>
        {
            Some(400)
        }
        _ => None,
    });
    statuses.next().unwrap_or(500)
}

/// OpenRouter says only that a provider failed, and keeps that provider's error in `metadata.raw`.
fn message_of(error: &Value) -> String {
    let own = |error: &Value| error["message"].as_str().or(error.as_str()).map(str::to_owned);
    let passed_on = match &error["metadata"]["raw"] {
        Value::String(raw) => match serde_json::from_str(raw) {
            Ok(json) => own(error_in(&json)),
            Err(_) => Some(raw.clone()),
        },
        raw => own(error_in(raw)),
    };
    own(error).into_iter().chain(passed_on).collect::<Vec<_>>().join(": ")
}

/// Overflow errors name the request's size and the window, in any order. The window is the one
/// that follows its name, or else precedes the word "maximum".
fn window(error: &str) -> Option<usize> {
    let patterns = r#"(?:n_ctx"?:|context (?:length|size|window)(?: is| of)?|prompt length is|allowed|limit) ?\(?([0-9]{3,})|([0-9]{3,}) maximum"#;
    let error = error.replace(',', "");
    let found = regex::Regex::new(patterns).ok()?.captures(&error)?;
    found.get(1).or(found.get(2))?.as_str().parse().ok()
}

fn wait_in_headers(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds =
        |text: &str, unit: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit).ok();
    header("retry-after-ms").and_then(|text| seconds(text, 0.001)).or_else(|| {
        let text = header("retry-after")?;
        let date = || chrono::DateTime::parse_from_rfc2822(text).ok();
        seconds(text, 1.0).or_else(|| Some(time::to_std(date()?.timestamp_millis() - time::now())))
    })
}

/// Google names the wait in a `RetryInfo` among the error's details.
fn wait_in_body(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|it| it["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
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
