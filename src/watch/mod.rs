//! Watches. `probe` looks, `rules` decides as a pure function, `check` commits what follows from
//! that, and `notices` gets it said. None of them calls a model.

mod check;
mod diff;
mod extract;
mod notices;
mod probe;
mod rules;
mod select;
mod suggest;

pub use check::{FirstCheck, check, first_check, receive};
pub use extract::{Extract, validate};
pub use notices::release_alerts;
