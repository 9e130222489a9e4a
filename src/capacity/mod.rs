//! How much of this machine each kind of work may use at once, so that no kind waits for another.

mod bytes;
pub mod descriptors;
mod room;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use bytes::{Lease, NoRoom};
pub use room::{Place, Room};

/// Work on less text than this takes no longer than handing it to another thread.
const LARGE_TEXT: usize = 32 << 10;
const HUGE_TEXT: usize = 2 << 20;

/// Each class has parsers and memory of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// What someone is waiting for: a chat's turn, or a command.
    Person,
    /// Subagents, tasks and `then`.
    Background,
    Check,
    /// The check of a watch that was slow or large last time.
    SlowCheck,
}

impl Class {
    pub const COUNT: usize = 4;
    /// In the order of their numbers.
    pub const ALL: [Self; Self::COUNT] =
        [Self::Person, Self::Background, Self::Check, Self::SlowCheck];
}

/// What a piece of work is counted against.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub class: Class,
    /// Stands for the chat, host or job. No one tenant can fill its class.
    pub tenant: u64,
}

impl Workload {
    pub fn new(class: Class, tenant: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        tenant.hash(&mut hasher);
        Self { class, tenant: hasher.finish() }
    }
}

/// Runs `work`, which computes or blocks, while another thread takes over the async tasks.
pub fn off_thread<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

/// Like [`off_thread_if_large`], for work that takes little longer than a copy.
pub fn off_thread_if_huge<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes < HUGE_TEXT { work() } else { off_thread(work) }
}

/// Like [`off_thread`], for work whose cost grows with a text of `bytes`.
pub fn off_thread_if_large<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes < LARGE_TEXT { work() } else { off_thread(work) }
}
