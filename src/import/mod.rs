//! Turns other programs' data into definitions of jobs, and into notes on what differs. Nothing here
//! reads a file, fetches or stores.

pub mod changedetection;
pub mod kuma;
mod lenient;
pub mod nanobot;
mod plan;
mod translation;

pub use plan::{Carried, Planned};
pub use translation::{Fate, Translation};
