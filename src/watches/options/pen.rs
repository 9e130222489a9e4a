//! Writing a job's texts out, with its secrets told apart.

use std::sync::LazyLock;

use regex::Regex;

/// Stands for a secret wherever a job is shown.
pub const SECRET: &str = "[secret]";

/// Whether a field's name, or a whole body, has one of the words that credentials go by.
pub fn names_a_credential(text: &str) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(key|token|secret|passw(or)?d|pwd|auth|signature|\b(sig|pw|pass|appid))\b")
            .expect("a valid regex")
    });
    WORD.is_match(text)
}

pub trait Pen {
    /// A text that anyone who sees the job may read.
    fn plain(&mut self, text: &str) -> String {
        text.to_owned()
    }

    /// `what` names it within its job.
    fn secret(&mut self, what: &str, text: &str) -> String;

    /// A text that chats show, and that looks too much like a secret to be put into a file.
    fn likely_secret(&mut self, _what: &str, text: &str) -> String {
        self.plain(text)
    }

    /// How a whole text was first written, if that is known.
    fn recall(&self, _text: &str) -> Option<String> {
        None
    }
}

/// Leaves the secrets out.
pub struct Blanking;

impl Pen for Blanking {
    fn secret(&mut self, _: &str, _: &str) -> String {
        SECRET.to_owned()
    }
}

/// Writes the secrets too, for comparing.
pub struct Verbatim;

impl Pen for Verbatim {
    fn secret(&mut self, _: &str, text: &str) -> String {
        text.to_owned()
    }
}
