//! Lapwing is a self-hosted assistant that lives in Telegram and Discord.
//!
//! `docs/architecture.md` is the map of this crate. Imports point down the groups below, never up.

mod cli;

mod gateway;

mod channels;
mod server;

mod agent;
mod commands;
mod scheduler;

mod extension;
mod tools;

mod import;
mod tasks;

mod jobs;

mod watches;

mod access;
mod budget;
mod memory;
mod status;

mod bus;

mod app;

mod browser;
mod documents;
mod mcp;
mod model;
mod sandbox;
mod skills;
mod web;

mod store;

mod capacity;
mod config;
mod crash;
mod domain;
mod errors;
mod failpoints;
mod sync;
mod text;
mod time;

pub use cli::Lapwing;
pub use extension::{Context, Response, Tool};

/// Runs the `lapwing` command line with this process's arguments.
pub fn main() -> std::process::ExitCode {
    Lapwing::new().main()
}
