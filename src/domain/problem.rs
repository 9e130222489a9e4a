//! What can be wrong with Lapwing itself.

#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: ProblemKind,
    /// The cause and the remedy, for an owner.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProblemKind {
    Vanished,
    Damaged,
    /// The disk is full, or the server is away.
    Unwritable,
    Late,
}

impl ProblemKind {
    /// What `/healthz` calls it.
    pub fn part(self) -> &'static str {
        match self {
            Self::Vanished | Self::Damaged | Self::Unwritable => "database",
            Self::Late => "checks",
        }
    }
}
