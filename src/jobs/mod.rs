//! The one service through which tools, commands, files, importers, the API and the dashboard add,
//! change and read jobs. It checks who may do what, and returns types. Only [`prose`] makes words of them.
//!
//! A change has two steps. Preparing it does the checks and any fetching, outside a transaction.
//! The [`Change`] is then applied in the transaction that also records the caller's answer.

mod change;
mod define;
mod draft;
mod error;
mod file;
mod history;
mod import;
mod json;
pub mod keys;
mod lookup;
mod mention;
mod notes;
mod operator;
pub mod prose;
mod remote;
mod runs;
mod schedule;
mod selection;
mod verbs;
mod view;
mod watch;

pub use change::{Change, Outcome, prepare_timed, prepare_verb};
pub use define::Definition;
pub use error::JobError;
pub use file::{Applied, Effect, JobFile, Pruning, apply, export};
pub use history::{
    Histories, History, Values, chart_of, draw, histories, history_of, uptimes, watches,
};
pub use import::{Imported, import};
pub use json::{Condition, Facts, JobJson};
pub use keys::{Keys, Kind};
pub use lookup::{Actor, all, find};
pub use mention::of_reminder as mentions_of_reminder;
pub use notes::{from_earlier_runs, keep_notes};
pub use remote::{Request, Subject, Trial, WITHHELD};
pub use runs::{TaskResult, cut_short, finish_task_run, set_aside};
pub use schedule::{ScheduleSpec, prepare_reminder, prepare_schedule};
pub use verbs::{advance, end_pause};
pub use view::{Explanation, JobKind, JobView, ended, explain, list, view};
pub use watch::prepare_watch;
