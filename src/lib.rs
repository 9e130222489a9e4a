//! Lapwing is a self-hosted assistant that lives in Telegram and Discord.
//!
//! `docs/architecture.md` is the map of this crate. Imports point down the groups below, never up.

mod cli;

mod gateway;

mod channels;

mod agent;
mod commands;
mod scheduler;

mod tools;

mod jobs;

mod watch;

mod bus;

mod model;
mod sandbox;
mod web;

mod store;

mod chat;
mod config;
mod crash;
mod text;
mod time;

/// Runs the `lapwing` command line with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
