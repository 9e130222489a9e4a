//! Drives the real `lapwing` binary, on its real database, against stand-ins for the outside world.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod support;

mod chat;
mod command_line;
mod crashes;
mod data;
mod delivery;
mod discord;
mod model_faults;
mod process;
mod schedules;
mod soak;
mod subagents;
mod telegram;
mod tools;
mod watches;
