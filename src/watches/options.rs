//! A watch's optional keys. Each is declared once, here: the declaration gives the tool's schema,
//! `key=value` in commands, the stored form, updating and clearing, and the words that say it back.

mod pen;
mod request;
mod setting;
mod steps;
mod template;

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    pen::{Blanking, Pen, SECRET, Verbatim, names_a_credential},
    request::Method,
    setting::Written,
};
use self::{
    request::{Body, Headers, Statuses},
    setting::{Length, Setting, Tags, Timeout},
    steps::Steps,
    template::Template,
};
use crate::{domain::JobId, errors::AtKey, text};

/// The part of a check that a key belongs to.
#[derive(PartialEq)]
enum Stage {
    /// It changes what is read, so changing it starts the watch afresh.
    Reading,
    /// It changes only what is done about a reading.
    Acting,
}

/// When the model is shown a key. It is accepted either way.
#[derive(PartialEq)]
enum Offered {
    Always,
    OnRequest,
}

macro_rules! options {
    ($(
        $(#[$doc:meta])*
        $key:ident: $kind:ty, $stage:ident, $offered:ident, $example:literal, $says:expr;
    )*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct Options {
            $(
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $key: Option<$kind>,
            )*
        }

        // The keys as someone has written them. A doc comment here would be sent to the model.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
        pub struct GivenOptions {
            $(
                $(#[$doc])*
                pub $key: Option<Written<$kind>>,
            )*
        }

        impl Options {
            /// The keys that the model is shown only once it has asked for them.
            pub fn on_request() -> Vec<&'static str> {
                let all = [$((stringify!($key), Offered::$offered)),*].into_iter();
                all.filter(|(_, offered)| *offered == Offered::OnRequest).map(|it| it.0).collect()
            }

            /// Takes the keys that `given` has, and keeps the rest.
            pub fn update(&mut self, given: &GivenOptions) -> Result<()> {
                $(if let Some(written) = &given.$key {
                    self.$key = written.read().map_err(|why| {
                        anyhow!("{}: {why}; write, for example, {0}={}, or {0}=none", stringify!($key), $example)
                    }).at_key(stringify!($key))?;
                })*
                Ok(())
            }

            pub fn reads_like(&self, other: &Self) -> bool {
                $((Stage::$stage != Stage::Reading || self.$key == other.$key))&&*
            }

            /// The keys that are set, with their values. No secret is among them.
            pub fn listed(&self) -> Vec<(&'static str, String)> {
                let all = [$((stringify!($key), self.$key.as_ref().map(ToString::to_string))),*];
                all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
            }

            /// The keys that are set, with values that read back as they are.
            pub fn written(&self, pen: &mut dyn Pen) -> Vec<(&'static str, Value)> {
                let all = [$((stringify!($key), self.$key.as_ref().map(|it| it.written(pen)))),*];
                all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
            }

            /// Every key in its order, with an example of its value.
            pub const EXAMPLES: &[(&str, &str)] = &[$((stringify!($key), $example)),*];

            /// What the keys that are set do, each as a phrase after "It".
            pub fn in_words(&self) -> Vec<String> {
                fn say<T: Setting>(value: &Option<T>, says: fn(&T) -> String) -> Option<String> {
                    value.as_ref().map(says).filter(|it| !it.is_empty())
                }
                let all = [$(say(&self.$key, $says)),*];
                all.iter().flatten().map(|phrase| text::one_line(phrase, 200)).collect()
            }
        }
    };
}

impl Options {
    /// Whether the keys themselves ask for the browser.
    pub fn needs_the_browser(&self) -> bool {
        self.render == Some(true) || self.steps.is_some() || self.screenshot == Some(true)
    }

    /// Whether the request is one that a browser could make.
    pub fn suits_the_browser(&self) -> bool {
        self.render != Some(false)
            && self.body.is_none()
            && self.method.is_none_or(|it| it == Method::Get)
    }
}

/// For a key that a watch's own description names.
fn said_elsewhere<T>(_: &T) -> String {
    String::new()
}

// The model reads these comments. After each key's type come its stage, when the model is shown it,
// an example, and how it is said back.
options! {
    /// The part to read: CSS selector, XPath, or JSONPath from $
    select: String, Reading, Always, ".price", said_elsewhere;
    /// Regex of lines to drop
    ignore: String, Reading, Always, "^Updated", said_elsewhere;
    /// CSS selector of what to take out first
    remove: String, Reading, OnRequest, "\"nav, .advert\"", |it| format!("takes out {it}");
    /// Regex whose matches, or first groups, are kept
    extract: String, Reading, OnRequest, "v[0-9.]+", |it| format!("keeps what matches {it}");
    /// HTTP method; default GET, or POST with a body
    method: Method, Reading, OnRequest, "POST", |it| format!("asks with {it}");
    /// HTTP header names and their values
    headers: Headers, Reading, OnRequest, "\"Authorization: Bearer TOKEN\"",
        |it| format!("sends {it}");
    /// Text to send, such as JSON
    body: Body, Reading, OnRequest, "'{\"ping\": true}'",
        |it| format!("sends a body of {}", text::counted(it.0.len(), "byte"));
    /// Use the browser, or never; default when the page needs it
    render: bool, Reading, OnRequest, "true", said_elsewhere;
    /// What the browser does first, such as signing in
    steps: Steps, Reading, OnRequest,
        r##"[{"fill": "#user", "text": "me"}, {"click": "#go"}, {"wait": ".total"}]"##,
        |it| format!("first takes these steps: {it}");
    /// Send a picture of the page with each notice
    screenshot: bool, Reading, OnRequest, "true",
        |it| if *it { "sends a screenshot with each notice" } else { "" }.to_owned();
    /// HTTP codes that are fine, such as "200-299,401"
    status: Statuses, Acting, OnRequest, "200-299,401", |it| format!("accepts only status {it}");
    /// Text without which it is down
    expect: String, Acting, OnRequest, "\"All good\"", |it| format!("expects \"{it}\"");
    /// How long a check may take, default "30s"
    timeout: Timeout, Acting, OnRequest, "10s", |it| format!("waits {it} for an answer");
    /// Checks in a row needed
    confirm: u32, Acting, Always, "3",
        |it| format!("speaks after {}", text::counted(*it as usize, "check"));
    /// Ignore quiet hours
    urgent: bool, Acting, Always, "true",
        |it| if *it { "speaks in quiet hours" } else { "waits out quiet hours" }.to_owned();
    /// Say that it is still so this often, such as "1h"
    repeat: Length, Acting, OnRequest, "1h", |it| format!("repeats itself after each {it} until acknowledged");
    /// Id or name of a down watch; while that is down, this one is silent
    depends_on: JobId, Acting, OnRequest, "Router", |it| format!("depends on job {it}");
    /// Labels by which to pause several
    tags: Tags, Acting, OnRequest, "rack,home", |it| format!("is tagged {it}");
    /// How late a heartbeat may be
    grace: Length, Acting, OnRequest, "30m", |it| format!("allows a call to be {it} late");
    /// The notice's own text; {$.path} is a field of a JSON body
    say: Template, Acting, OnRequest, "\"Order {$.id} is paid\"", |it| format!("says \"{it}\"");
    /// Instruction for you on news; only if it needs judgement
    then: String, Acting, Always, "\"tell me only if it costs money\"",
        |_| "has the model judge its news".to_owned();
    /// Command to run when the condition starts
    fix: String, Acting, Always, "\"./restart.sh\"", |_| "runs its fix first".to_owned();
    /// Run commands outside the sandbox
    host: bool, Acting, Always, "true",
        |it| format!("runs commands {} the sandbox", if *it { "outside" } else { "in" });
}
