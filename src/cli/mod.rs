//! The command line, one file for each verb.

mod backup;
mod chat;
mod checks;
mod doctor;
mod eval;
mod helper;
mod import;
mod init;
mod jobs;
mod migrate;
mod outbox;
mod pair;
mod run;
mod send;
mod service;
mod status;

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::Level;

use self::run::Frontend;
use crate::{
    app::App,
    capacity::descriptors,
    config::{Home, redact},
    gateway,
    tools::{Registered, Toolbox},
};

/// A self-hosted assistant for Telegram and Discord.
///
/// With no command it runs the gateway, with a chat if it has a terminal. Everything is kept in
/// LAPWING_HOME, by default ~/.lapwing.
#[derive(Parser)]
#[command(name = "lapwing", version)]
struct Cli {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Subcommand)]
enum Verb {
    /// Set up a model and a bot, checking each answer
    Init(Box<init::Args>),
    /// Run the gateway, with no terminal chat
    Run {
        /// Log one JSON object for each line
        #[arg(long)]
        log_json: bool,
    },
    /// Chat in the terminal, through the running gateway if there is one
    Chat {
        /// Answer this one message and exit
        #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
        message: Option<String>,
    },
    /// Check everything that is set up, and say how to fix what is broken
    Doctor,
    /// Show channels, queues, jobs and usage
    Status {
        #[arg(long)]
        json: bool,
    },
    /// Queue a message for a chat
    Send(send::Args),
    /// Admit a person by their pairing code, or list or revoke access
    Pair(pair::Args),
    /// List, explain or change the jobs of all chats, or keep them in a file
    Jobs {
        #[command(subcommand)]
        action: Option<jobs::Action>,
    },
    /// List messages that have not been delivered, or retry them
    Outbox {
        #[command(subcommand)]
        action: Option<outbox::Action>,
    },
    /// Copy the database to a new file; safe while the gateway runs
    Backup { file: PathBuf },
    /// Copy this installation from SQLite into an empty PostgreSQL database
    Migrate {
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Bring over what you have in Uptime Kuma, changedetection.io or nanobot
    Import(import::Args),
    /// Score a model's choice of tools on everyday requests
    Eval(eval::Args),
    /// Run the gateway under systemd or launchd
    Service {
        #[command(subcommand)]
        action: service::Action,
    },
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    #[command(flatten)]
    Helper(helper::Helper),
}

/// The `lapwing` program, with any tools that you add.
#[derive(Default)]
pub struct Lapwing {
    added: Vec<Registered>,
}

impl Lapwing {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn tool(mut self, tool: impl crate::Tool) -> Self {
        self.added.push(crate::extension::register(tool));
        self
    }

    /// Runs the command line with this process's arguments. Call it first thing in `main`, outside
    /// any async runtime: Lapwing also starts this program to confine commands and parse documents.
    pub fn main(self) -> ExitCode {
        main(self.added)
    }
}

fn main(added: Vec<Registered>) -> ExitCode {
    let done = match Cli::parse().verb {
        Some(Verb::Helper(helper)) => helper.run().map(|()| ExitCode::SUCCESS),
        Some(Verb::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "lapwing", &mut script);
            io::stdout().write_all(&script).map(|()| ExitCode::SUCCESS).map_err(Into::into)
        }
        Some(verb) => with_runtime(verb, Frontend::Service, added),
        None => with_runtime(
            Verb::Run { log_json: false },
            if io::stdin().is_terminal() && io::stdout().is_terminal() {
                Frontend::Terminal
            } else {
                Frontend::Service
            },
            added,
        ),
    };
    done.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "lapwing: {}", redact(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}

fn with_runtime(verb: Verb, frontend: Frontend, added: Vec<Registered>) -> Result<ExitCode> {
    let is_service = matches!(verb, Verb::Run { .. }) && frontend == Frontend::Service;
    gateway::start_logging(
        if is_service { Level::INFO } else { Level::WARN },
        matches!(verb, Verb::Run { log_json: true }),
    );
    // glibc would give each thread a heap of its own, none of which shrinks after a burst. It
    // would also move ever larger blocks into the heap, and keep them there.
    #[cfg(target_env = "gnu")]
    // SAFETY: it only sets limits, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
    // Parsing, files and SQL run elsewhere. A second worker would mostly be woken for nothing.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        runtime.worker_threads(1);
    }
    if let Err(error) = descriptors::raise_limit() {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
    // A name lookup holds a thread, and hanging ones must leave some for everything else.
    let threads = 512 + descriptors::for_checks() + descriptors::for_slow_checks();
    let runtime = runtime.max_blocking_threads(threads).enable_all().build()?;
    let done = runtime.block_on(async {
        let home = Home::open()?;
        let tools = Arc::new(Toolbox::new(added)?);
        let app = App::open(home.clone(), tools.names());
        match verb {
            Verb::Run { .. } => run::run(home, tools, frontend).await?,
            Verb::Chat { message: None } => chat::converse(home, tools).await?,
            Verb::Chat { message: Some(text) } => {
                return chat::ask_once(home, tools, &text).await;
            }
            Verb::Pair(args) => print(&pair::run(&*app.await?, args).await?),
            Verb::Jobs { action } => jobs::run(&*app.await?, action).await?,
            Verb::Outbox { action } => print(&outbox::run(&home, action).await?),
            Verb::Backup { file } => print(&backup::run(&home, &file).await?),
            Verb::Init(args) => init::run(&home, &tools, *args).await?,
            Verb::Doctor => return Ok(doctor::run(home, &tools).await),
            Verb::Status { json } => print(&status::run(&*app.await?, json).await?),
            Verb::Send(args) => print(&send::run(&*app.await?, args).await?),
            Verb::Migrate { to } => print(&migrate::run(&home, &to).await?),
            Verb::Import(args) => print(&import::run(&home, args).await?),
            Verb::Eval(args) => eval::run(app.await?, tools, args).await?,
            Verb::Service { action } => print(&service::run(&home, action)?),
            Verb::Helper(_) | Verb::Completions { .. } => {}
        }
        Ok(ExitCode::SUCCESS)
    });
    // A name lookup or a file read that is still blocking must not hold up the exit.
    runtime.shutdown_timeout(Duration::from_millis(200));
    done
}

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
fn print(text: &str) {
    let safe = redact(text).replace(|c: char| c.is_control() && c != '\n' && c != '\t', " ");
    let _ = writeln!(io::stdout(), "{safe}");
}
