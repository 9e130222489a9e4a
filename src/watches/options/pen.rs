//! Writing a job's texts out, with its secrets told apart.

/// Stands for a secret wherever a job is shown.
pub const SECRET: &str = "[secret]";

pub trait Pen {
    /// A text that anyone who sees the job may read.
    fn plain(&mut self, text: &str) -> String {
        text.to_owned()
    }

    /// `what` names it within its job.
    fn secret(&mut self, what: &str, text: &str) -> String;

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
