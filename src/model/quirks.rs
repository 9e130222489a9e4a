//! What a server always refuses or insists on. It is learnt from the refusal, whatever the host's
//! name, and kept until a restart or a reload, since the model behind a name can change.
//! What only one request has to give up is in `concessions`.

use super::{Fault, FaultKind};
use crate::config::{Api, Endpoint, Provider};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quirks {
    pub api: Api,
    /// The config chose the API, or Responses has been tried and refused.
    is_api_settled: bool,
    pub effort: Effort,
    pub no_images: bool,
    pub no_vendor_fields: bool,
    pub no_stream_options: bool,
    pub no_encrypted_reasoning: bool,
    /// The output limit is called `max_completion_tokens`.
    pub needs_completion_tokens: bool,
    /// Its prompt cache is off unless a request has `cache_control`.
    pub needs_cache_control: bool,
    /// Every assistant message needs `reasoning_content`, if only an empty one.
    pub needs_reasoning: bool,
    /// Every call needs a thought signature, if only a dummy.
    pub needs_signatures: bool,
    /// Call ids are nine characters, and a tool's result cannot be followed by the user.
    pub strict_turns: bool,
    /// Its template opens the think tag, so an answer begins inside one.
    pub begins_thinking: bool,
}

/// How `model.reasoning_effort` is sent. A refusal only ever moves it down this list.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Effort {
    AsConfigured,
    /// As a number of thinking tokens, which is all that Anthropic's older models take.
    AsBudget,
    /// As `none`, because tools are refused with any other.
    ForcedOff,
    Omitted,
}

/// A server's words for a model that sees no pictures at all, as opposed to one bad picture.
const BLIND: [&str; 11] = [
    "not support image",
    "support image input",
    "image input is not supported",
    "images are not supported",
    "required for image input",
    "image_url is only supported",
    "unknown variant `image_url`",
    "not support multimodal",
    "not a multimodal",
    "not support vision",
    "content must be a string",
];
const UNKNOWN_FIELD: [&str; 5] =
    ["unsupported", "not permitted", "unknown field", "unknown parameter", "unrecognized"];

impl Quirks {
    /// What is known of a server before it has refused anything.
    pub fn of(endpoint: &Endpoint) -> Self {
        let provider = endpoint.provider;
        let is_openrouter = provider == Provider::OpenRouter || endpoint.is_on("openrouter.ai");
        // OpenRouter's own names are routers, which may pick Claude.
        let may_be_claude =
            endpoint.name.contains("claude") || endpoint.name.starts_with("openrouter/");
        Self {
            api: endpoint.api(),
            is_api_settled: endpoint.chosen_api.is_some() || endpoint.api() == Api::Messages,
            effort: Effort::AsConfigured,
            no_images: false,
            no_vendor_fields: provider == Provider::Groq,
            no_stream_options: provider == Provider::Mistral,
            no_encrypted_reasoning: false,
            needs_completion_tokens: endpoint.is_on("api.openai.com")
                || endpoint.is_on("openai.azure.com"),
            needs_cache_control: is_openrouter && may_be_claude,
            needs_reasoning: provider == Provider::DeepSeek,
            needs_signatures: provider == Provider::Gemini,
            strict_turns: provider == Provider::Mistral,
            begins_thinking: false,
        }
    }

    /// The same quirks if the refusal teaches nothing.
    pub fn after(mut self, fault: &Fault, endpoint: &Endpoint) -> Self {
        if let Some(api) = self.other_api(fault, endpoint) {
            return Self { api, is_api_settled: api == Api::Chat, ..self };
        }
        let says = |signs: &[&str]| fault.mentions(signs);
        self.effort = self.effort_after(fault, endpoint);
        self.no_images |= says(&BLIND);
        self.no_vendor_fields |= says(&UNKNOWN_FIELD)
            && says(&["reasoning_content", "reasoning_details", "extra_content", "'reasoning'"]);
        self.no_stream_options |= says(&["stream_options"]);
        self.no_encrypted_reasoning |= says(&["encrypted content is not supported"]);
        self.needs_completion_tokens |= says(&["max_completion_tokens"]) && says(&["max_tokens"]);
        self.needs_cache_control &= !says(&["cache_control"]);
        self.needs_reasoning |=
            says(&["reasoning_content"]) && says(&["must be passed back", "missing"]);
        self.needs_signatures |= says(&["thought_signature", "thought signature"]);
        self.strict_turns |= says(&["length of 9", "role 'user' after role 'tool'"]);
        self
    }

    fn other_api(&self, fault: &Fault, endpoint: &Endpoint) -> Option<Api> {
        match self.api {
            _ if self.is_api_settled => None,
            Api::Chat => fault.mentions(&["v1/responses"]).then_some(Api::Responses),
            Api::Responses => {
                // A gateway may pass on OpenAI's advice and lack the route, and `extra` may have
                // been written for Chat Completions.
                let has_no_route = matches!(fault.status, Some(404 | 405 | 501))
                    && fault.kind != FaultKind::StaleThinking
                    && !fault.mentions(&["model"]);
                let refuses_extra = fault.mentions(&UNKNOWN_FIELD)
                    && endpoint.extra.keys().any(|key| fault.mentions(&[&format!("'{key}'")]));
                let needs_chat = fault.mentions(&["not supported with the responses api"]);
                (has_no_route || refuses_extra || needs_chat).then_some(Api::Chat)
            }
            Api::Messages => None,
        }
    }

    fn effort_after(&self, fault: &Fault, endpoint: &Endpoint) -> Effort {
        if fault.mentions(&["tools with reasoning"]) && self.effort < Effort::ForcedOff {
            return Effort::ForcedOff;
        }
        let is_refused = fault.kind == FaultKind::Rejected
            && fault.mentions(&["effort", "thinking", "'none'"])
            && fault.mentions(&[
                "support",
                "permitted",
                "should be",
                "must be greater",
                "unknown",
                "unrecognized",
            ]);
        match (self.effort(endpoint), self.effort) {
            (None, effort) => effort,
            (_, effort) if !is_refused => effort,
            (Some(level), Effort::AsConfigured) if self.api == Api::Messages && level != "none" => {
                Effort::AsBudget
            }
            _ => Effort::Omitted,
        }
    }

    /// The level of reasoning to ask for.
    pub fn effort<'a>(&self, endpoint: &'a Endpoint) -> Option<&'a str> {
        match self.effort {
            Effort::AsConfigured | Effort::AsBudget => endpoint.reasoning_effort.as_deref(),
            Effort::ForcedOff => Some("none"),
            Effort::Omitted => None,
        }
    }

    /// Where requests differ from what the config says or implies, for an owner to read.
    pub fn overrides(&self, endpoint: &Endpoint) -> Vec<String> {
        let mut all = Vec::new();
        if self.api != endpoint.api() {
            all.push(format!("it is asked through {}, as its server demands", self.api));
        }
        match (self.effort, endpoint.reasoning_effort.as_deref()) {
            (Effort::AsConfigured, _)
            | (Effort::ForcedOff, Some("none"))
            | (Effort::Omitted, None) => {}
            (Effort::AsBudget, _) => all.push(
                "reasoning_effort is sent as a thinking budget, since it has no adaptive thinking"
                    .to_owned(),
            ),
            (Effort::ForcedOff, level) => all.push(format!(
                "reasoning_effort is none in place of {}, since it refuses tools with reasoning",
                level.unwrap_or("its default")
            )),
            (Effort::Omitted, Some(level)) => {
                all.push(format!("reasoning_effort is left out, since it refuses {level}"));
            }
        }
        if self.no_images {
            all.push("pictures are left out, since it cannot see them".to_owned());
        }
        all
    }
}
