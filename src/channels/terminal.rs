//! The chat in the terminal, with line editing. Whoever types here is an owner.

use std::{
    io::{self, IsTerminal, Write},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use rustix::termios::{self, OptionalActions, Termios};
use rustyline::{DefaultEditor, ExternalPrinter, error::ReadlineError};
use tokio::sync::mpsc;
use unicode_width::UnicodeWidthChar;

use super::{Channel, Envelope, Part, SendError};
use crate::{
    app::App,
    domain::{Address, Chat, Person, Place, Platform, TurnId, Work},
    store::NewWork,
    sync::lock,
    text::{Dialect, Piece},
};

/// There is one terminal, and the log shares it.
static SCREEN: Mutex<Option<Screen>> = Mutex::new(None);
const PREVIEW_ROWS: usize = 12;

/// What is above the line being edited.
struct Screen {
    printer: Box<dyn ExternalPrinter + Send>,
    /// How many of its last rows are a preview, which the next print wipes.
    preview_rows: usize,
}

impl Screen {
    fn print(&mut self, text: &str, preview_rows: usize) -> bool {
        let wipe = match std::mem::replace(&mut self.preview_rows, preview_rows) {
            0 => String::new(),
            rows => format!("\x1b[{rows}A\r\x1b[J"),
        };
        self.printer.print(wipe + text).is_ok()
    }
}

pub struct Terminal {
    app: Arc<App>,
    /// The editor puts the terminal in raw mode, and a signal may end us while it is so.
    mode: Option<Termios>,
}

enum Input {
    Line(String),
    Interrupt,
}

impl Terminal {
    pub fn new(app: Arc<App>) -> Self {
        Self { app, mode: termios::tcgetattr(io::stdin()).ok() }
    }

    /// Shows `text` without disturbing what is being typed. Returns false if no one is typing.
    pub fn print_above_prompt(text: &str) -> bool {
        lock(&SCREEN).as_mut().is_some_and(|screen| screen.print(text, 0))
    }

    pub fn print(part: Part<'_>) -> io::Result<()> {
        let styled = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let text = match part {
            Part::Text(piece, buttons) => {
                let choices = buttons.iter().map(|it| format!("\n  {}: {}", it.label, it.command));
                format!(
                    "{}{}",
                    if styled { &piece.markup } else { &piece.plain },
                    choices.collect::<String>()
                )
            }
            Part::File { name, .. } => format!("[file: {}]", name.escape_debug()),
        };
        if Self::print_above_prompt(&format!("{text}\n\n")) {
            return Ok(());
        }
        writeln!(io::stdout(), "{text}")
    }

    /// Puts a line on the bus, where whichever process is the gateway finds it.
    pub async fn submit(app: &App, line: &str) -> Result<(Chat, TurnId)> {
        let mut tx = app.store.write().await?;
        let chat = tx.upsert_chat(&Place::at(Address::Terminal)).await?;
        let mut commands = Work::commands_in(line).into_iter();
        let first = commands.next().unwrap_or_else(|| Work::from_text("owner", line));
        let turn = tx.enqueue_work(NewWork::new(&chat, Person::Terminal, &first)).await?;
        for command in commands {
            let work = NewWork::new(&chat, Person::Terminal, &command);
            tx.enqueue_work(NewWork { parent: turn, ..work }).await?;
        }
        tx.commit().await?;
        Ok((chat, turn.context("the message was not queued")?))
    }

    async fn converse(&self) -> Result<()> {
        let mut inputs = read_lines()?;
        while let Some(input) = inputs.recv().await {
            let line = match input {
                Input::Line(line) => line,
                Input::Interrupt if self.is_busy().await? => "/stop".to_owned(),
                Input::Interrupt => return Ok(()),
            };
            self.app.until_stored(|| Self::submit(&self.app, &line)).await?;
        }
        // Piped input ends long before its answers come.
        while !io::stdin().is_terminal() && self.is_busy().await? {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    async fn is_busy(&self) -> Result<bool> {
        let mut db = self.app.store.read().await?;
        let Some(chat) = db.chat_at(Address::Terminal).await? else { return Ok(false) };
        let open = db.queued_in(chat.id).await?;
        Ok(open.iter().any(|row| !matches!(row.work, Work::Task { .. } | Work::Note { .. }))
            || !db.outbox_lanes(&[Platform::Terminal]).await?.is_empty())
    }
}

fn read_lines() -> Result<mpsc::Receiver<Input>> {
    let mut editor = DefaultEditor::new()?;
    let printer = editor.create_external_printer().ok();
    *lock(&SCREEN) = printer.map(|printer| Screen { printer: Box::new(printer), preview_rows: 0 });
    let (sender, inputs) = mpsc::channel(1);
    let prompt = if io::stdin().is_terminal() { "> " } else { "" };
    std::thread::spawn(move || {
        loop {
            let input = match editor.readline(prompt) {
                Ok(line) if line.trim().is_empty() => continue,
                Ok(line) => {
                    let _ = editor.add_history_entry(&line);
                    // The line was typed below a preview, so it is wiped with it and shown again.
                    if let Some(screen) = lock(&SCREEN).as_mut().filter(|it| it.preview_rows > 0) {
                        screen.preview_rows += 1;
                        screen.print(&format!("> {line}\n"), 0);
                    }
                    Input::Line(line)
                }
                Err(ReadlineError::Interrupted) => {
                    lock(&SCREEN)
                        .iter_mut()
                        .filter(|it| it.preview_rows > 0)
                        .for_each(|it| it.preview_rows += 1);
                    Input::Interrupt
                }
                Err(_) => break,
            };
            if sender.blocking_send(input).is_err() {
                break;
            }
        }
    });
    Ok(inputs)
}

#[async_trait]
impl Channel for Terminal {
    fn platform(&self) -> Platform {
        Platform::Terminal
    }

    fn dialect(&self) -> Dialect {
        Dialect::Terminal
    }

    /// Leaving the terminal ends the process.
    async fn listen(&self) {
        let ended = self.app.shutdown.run_until_cancelled(self.converse()).await;
        lock(&SCREEN).take();
        if let Some(mode) = &self.mode {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, mode);
            // Leaves bracketed paste, and the prompt's line.
            let _ = writeln!(io::stdout(), "\x1b[?2004l");
        }
        if let Some(Err(error)) = ended {
            tracing::error!("the terminal chat failed: {error:#}");
        }
        self.app.shutdown.cancel();
    }

    async fn send(
        &self,
        _: Address,
        part: Part<'_>,
        how: Envelope<'_>,
    ) -> Result<String, SendError> {
        Self::print(part)
            .map(|()| how.nonce.to_owned())
            .map_err(|error| SendError::Retry(error.to_string()))
    }

    async fn draft(&self, _: Address, _: TurnId, piece: &Piece) -> Result<bool, SendError> {
        let size =
            termios::tcgetwinsize(io::stdout()).map_or((24, 80), |it| (it.ws_row, it.ws_col));
        let rows = wrapped(&piece.plain, usize::from(size.1).saturating_sub(2).max(10));
        let shown = PREVIEW_ROWS.min(usize::from(size.0) / 2).clamp(1, rows.len());
        let text = rows[rows.len() - shown..].join("\n");
        lock(&SCREEN)
            .as_mut()
            .map(|screen| screen.print(&format!("\x1b[2m{text}\x1b[0m\n"), shown));
        Ok(true)
    }
}

/// Wrapped here and not by the terminal, so that the number of rows to wipe is known.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut rows = vec![String::new()];
    let mut used = 0;
    for c in text.replace('\t', " ").chars() {
        used += c.width().unwrap_or(0);
        if c == '\n' || used > width {
            rows.push(String::new());
            used = c.width().unwrap_or(0);
        }
        rows.last_mut().filter(|_| c != '\n').into_iter().for_each(|row| row.push(c));
    }
    rows
}
