//! Drives the real `lapwing` binary, on its real database, against stand-ins for the outside world.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

#[allow(dead_code, reason = "the benchmark uses the rest")]
mod support;

mod access;
mod api;
mod background;
mod browser;
mod calendars;
mod chat;
mod clock;
mod cluster;
mod command_line;
mod crashes;
mod data;
mod delivery;
mod discord;
mod documents;
mod extension;
mod fetched_feeds;
mod formats;
mod groups;
mod http;
mod import;
mod imports;
mod jobs_file;
mod liveness;
mod mcp;
mod media;
mod memory;
mod model_faults;
mod monitor;
mod pings;
mod pressure;
mod process;
mod providers;
mod receipts;
mod sandbox;
mod schedules;
mod searxng;
mod setup;
mod sheets;
mod skills;
mod small_models;
mod soak;
mod subagents;
mod telegram;
mod toolbox;
mod tools;
mod understood;
mod undo;
mod watches;
