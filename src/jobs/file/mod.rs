//! Jobs as a TOML file: reading one, making the store agree with it, and writing one.

mod apply;
mod export;
mod identity;
mod matching;
mod read;
mod variables;

pub use apply::{Applied, Effect, Pruning, apply};
pub use export::export;
pub use read::JobFile;
