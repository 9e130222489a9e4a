//! A watch's optional keys. Each is declared once, here: the declaration gives the tool's schema,
//! the stored form, updating and clearing, and the line in `/jobs explain`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The part of a check that a key belongs to.
#[derive(PartialEq)]
enum Stage {
    /// It changes what is read, so changing it starts the watch afresh.
    Reading,
    /// It changes only what is done about a reading.
    Acting,
}

trait Setting: Clone + fmt::Display {
    /// What is stored when someone gives this value. `None` clears the key.
    fn stored(&self) -> Option<Self> {
        Some(self.clone())
    }
}

impl Setting for bool {}
impl Setting for u32 {}

impl Setting for String {
    fn stored(&self) -> Option<Self> {
        Some(self.trim().to_owned())
            .filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("none"))
    }
}

macro_rules! options {
    ($($(#[$doc:meta])* $key:ident: $kind:ty, $stage:ident;)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        pub struct Options {
            $(
                $(#[$doc])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $key: Option<$kind>,
            )*
        }

        impl Options {
            pub const KEYS: &[&str] = &[$(stringify!($key)),*];

            /// Takes the keys that `given` has, and keeps the rest.
            pub fn update(&mut self, given: &Self) {
                $(if let Some(value) = &given.$key {
                    self.$key = value.stored();
                })*
            }

            pub fn reads_like(&self, other: &Self) -> bool {
                $((Stage::$stage != Stage::Reading || self.$key == other.$key))&&*
            }

            /// The keys that are set, with their values.
            pub fn listed(&self) -> Vec<(&'static str, String)> {
                let all = [$((stringify!($key), self.$key.as_ref().map(ToString::to_string))),*];
                all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
            }
        }
    };
}

// The model reads these comments.
options! {
    /// The part to read: CSS selector, or JSONPath from $
    select: String, Reading;
    /// Regex of lines to drop
    ignore: String, Reading;
    /// Checks in a row needed
    confirm: u32, Acting;
    /// Ignore quiet hours
    urgent: bool, Acting;
    /// Instruction for you on news; only if it needs judgement
    then: String, Acting;
    /// Command to run when the condition starts
    fix: String, Acting;
    /// Run commands outside the sandbox
    host: bool, Acting;
}
