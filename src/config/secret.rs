//! Tokens and keys, and keeping them out of everything that is shown.

use std::{
    collections::VecDeque,
    fmt,
    sync::{PoisonError, RwLock},
};

use serde::{Deserialize, Deserializer, de::Error};

/// Every secret that this process has read.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// The codes and tokens of sign-ins, with the one last used at the back. Refreshing keeps making
/// new ones, so the oldest are forgotten.
static SHORT_LIVED: RwLock<VecDeque<String>> = RwLock::new(VecDeque::new());
const MOST_SHORT_LIVED: usize = 128;

/// Shorter values, such as the `ollama` given to servers that want no key, are ordinary words.
const SHORTEST: usize = 12;

#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    /// Tidies a pasted token. Nothing but white space is no secret.
    pub fn new(pasted: &str) -> Option<Self> {
        let value = pasted.trim();
        let value = value.strip_prefix("Bot ").unwrap_or(value).trim();
        // What follows a `Bearer ` or a Telegram bot's id is a secret by itself.
        let tail = value.rsplit([' ', ':']).next().unwrap_or(value);
        let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
        for part in [value, tail] {
            if part.len() >= SHORTEST && !known.iter().any(|secret| secret == part) {
                known.push(part.to_owned());
            }
        }
        (!value.is_empty()).then(|| Self(value.to_owned()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if !text.trim().chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
            return Err(D::Error::custom("it holds characters that no token has; copy it again"));
        }
        Self::new(&text)
            .ok_or_else(|| D::Error::custom("it is empty; fill it in or remove the line"))
    }
}

/// Has [`redact`] blank out a secret that will be replaced. Call it again at each use.
pub fn conceal(secret: &str) {
    if secret.len() < SHORTEST {
        return;
    }
    let mut recent = SHORT_LIVED.write().unwrap_or_else(PoisonError::into_inner);
    recent.retain(|known| known != secret);
    recent.push_back(secret.to_owned());
    if recent.len() > MOST_SHORT_LIVED {
        recent.pop_front();
    }
}

/// `text` with every known secret blanked out.
pub fn redact(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    let recent = SHORT_LIVED.read().unwrap_or_else(PoisonError::into_inner);
    known.iter().chain(recent.iter()).fold(text.to_owned(), |text, secret| {
        if text.contains(secret) { text.replace(secret, "[secret]") } else { text }
    })
}
