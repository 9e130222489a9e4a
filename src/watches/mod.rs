//! Watches. A check is a pipeline, and no stage of it calls a model:
//!
//! ```text
//! spec ─► source ─► reading ─► condition ─► state ─► alert policy ─► outbox
//!                                  └────────► history
//! ```
//!
//! `check` waits in its `queue`, has `probe` run the source and the reading, and has `commit` store
//! all that follows from them.

mod alerts;
mod baseline;
mod browsing;
mod call;
mod check;
mod checkpoint;
mod commit;
mod conditions;
mod diff;
mod first;
mod fit;
mod fix;
mod heartbeat;
mod history;
mod movement;
mod news;
mod options;
mod parent;
mod probe;
mod queue;
mod reading;
mod rule;
mod sources;
mod spec;
mod standing;
mod state;
mod step;
mod timing;
mod watch;
mod written;

pub use alerts::{pass_on, release_alerts};
pub use browsing::INTERVAL as BROWSER_INTERVAL;
pub use call::{Call, Received, Signal, receive};
pub use check::check;
pub use checkpoint::{count_again, read_afresh, stop_counting, take_offer};
pub use first::{FirstCheck, FirstReport, Pictured, Reporting, first_check};
pub use history::Chart;
pub use options::{Blanking, Options, Pen, SECRET, Verbatim, Written};
pub use queue::late_checks;
pub use reading::{Extract, ItemsOf};
pub use rule::{Input, Rule, RuleName, Tone};
pub use sources::Cost;
pub use spec::WatchSpec;
pub use standing::{Latest, Standing};
pub use timing::{advance, follow_an_edit, plan_repeat};
pub use watch::Watch;
