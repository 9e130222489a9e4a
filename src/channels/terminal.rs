//! The chat in the terminal, with line editing. Whoever types here is an owner.

use std::{
    io::{self, IsTerminal, Write},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use async_trait::async_trait;
use rustix::termios::{self, OptionalActions, Termios};
use rustyline::{DefaultEditor, ExternalPrinter, error::ReadlineError};
use tokio::sync::mpsc;

use super::{Channel, SendError};
use crate::{
    bus::{self, Bus, lock},
    chat::{Address, Chat, Person, Place, Platform, TurnId, Work},
    store::NewWork,
    text::{Dialect, Piece},
};

/// Prints above the line being edited. There is one terminal, and the log shares it.
static PRINTER: Mutex<Option<Box<dyn ExternalPrinter + Send>>> = Mutex::new(None);

pub struct Terminal {
    bus: Arc<Bus>,
    /// The editor puts the terminal in raw mode, and a signal may end us while it is so.
    mode: Option<Termios>,
}

enum Input {
    Line(String),
    Interrupt,
}

impl Terminal {
    pub fn new(bus: Arc<Bus>) -> Self {
        Self { bus, mode: termios::tcgetattr(io::stdin()).ok() }
    }

    /// Shows `text` without disturbing what is being typed. Returns false if no one is typing.
    pub fn print_above_prompt(text: &str) -> bool {
        lock(&PRINTER).as_mut().is_some_and(|printer| printer.print(text.to_owned()).is_ok())
    }

    pub fn print(piece: &Piece) -> io::Result<()> {
        let styled = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let text = if styled { &piece.markup } else { &piece.plain };
        if Self::print_above_prompt(&format!("{text}\n\n")) {
            return Ok(());
        }
        writeln!(io::stdout(), "{text}")
    }

    /// Puts a line on the bus, where whichever process is the gateway finds it.
    pub async fn submit(bus: &Bus, line: &str) -> Result<(Chat, TurnId)> {
        let mut tx = bus.store.write().await?;
        let chat = tx.known_chat(&Place::at(Address::Terminal)).await?;
        let work = bus::read_work("owner", line);
        let turn = tx.ask(NewWork::new(&chat, Person::Terminal, &work)).await?;
        tx.commit().await?;
        Ok((chat, turn.unwrap_or_default()))
    }

    async fn converse(&self) -> Result<()> {
        let mut inputs = read_lines()?;
        while let Some(input) = inputs.recv().await {
            let line = match input {
                Input::Line(line) => line,
                Input::Interrupt if self.is_busy().await? => "/stop".to_owned(),
                Input::Interrupt => return Ok(()),
            };
            self.bus.until_stored(|| Self::submit(&self.bus, &line)).await?;
        }
        // Piped input ends long before its answers come.
        while !io::stdin().is_terminal() && self.is_busy().await? {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    async fn is_busy(&self) -> Result<bool> {
        let mut db = self.bus.store.read().await?;
        let Some(chat) = db.chat_at(Address::Terminal).await? else { return Ok(false) };
        let open = db.queued_in(chat.id).await?;
        Ok(open.iter().any(|row| !matches!(row.work, Work::Task { .. } | Work::Note { .. }))
            || !db.outbox_lanes(&[Platform::Terminal]).await?.is_empty())
    }
}

fn read_lines() -> Result<mpsc::Receiver<Input>> {
    let mut editor = DefaultEditor::new()?;
    *lock(&PRINTER) = editor.create_external_printer().ok().map(|printer| Box::new(printer) as _);
    let (sender, inputs) = mpsc::channel(1);
    let prompt = if io::stdin().is_terminal() { "> " } else { "" };
    std::thread::spawn(move || {
        loop {
            let input = match editor.readline(prompt) {
                Ok(line) if line.trim().is_empty() => continue,
                Ok(line) => {
                    let _ = editor.add_history_entry(&line);
                    Input::Line(line)
                }
                Err(ReadlineError::Interrupted) => Input::Interrupt,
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
        let ended = self.bus.shutdown.run_until_cancelled(self.converse()).await;
        lock(&PRINTER).take();
        if let Some(mode) = &self.mode {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, mode);
            // Leaves bracketed paste, and the prompt's line.
            let _ = writeln!(io::stdout(), "\x1b[?2004l");
        }
        if let Some(Err(error)) = ended {
            tracing::error!("the terminal chat failed: {error:#}");
        }
        self.bus.shutdown.cancel();
    }

    async fn send(&self, _: Address, piece: &Piece, nonce: &str) -> Result<String, SendError> {
        Self::print(piece)
            .map(|()| nonce.to_owned())
            .map_err(|error| SendError::Retry(error.to_string()))
    }
}
