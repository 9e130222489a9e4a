//! `lapwing chat`. It talks through the tables, so any process may be the gateway.

use std::{collections::HashSet, fs::File, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Result, ensure};

use crate::{
    bus::{self, Bus},
    channels::{Part, Terminal},
    chat::{Chat, TurnId},
    config::Home,
    gateway::Gateway,
    store::Ending,
    text::{self, Dialect},
    tools::Toolbox,
};

const LOOK_EVERY: Duration = Duration::from_millis(40);

pub async fn converse(home: Home, tools: Arc<Toolbox>) -> Result<()> {
    let bus = Bus::open(home).await?;
    if let Some(lock) = vacancy(&bus).await? {
        return super::run::serve(bus, tools, lock, true).await.map(drop);
    }
    super::run::greet(&bus);
    let mut client = Gateway::new(bus.clone())?;
    client.connect(vec![Arc::new(Terminal::new(bus))]);
    client.finish().await;
    Ok(())
}

/// The home's lock, if no gateway is running.
async fn vacancy(bus: &Bus) -> Result<Option<File>> {
    let is_shared = bus.store.is_shared();
    let has_nodes = is_shared && !bus.store.read().await?.nodes().await?.is_empty();
    if has_nodes { Ok(None) } else { bus.home.lock(is_shared) }
}

/// Prints the answer, and those of any subagents that it starts. Fails if the turn did.
pub async fn ask_once(home: Home, tools: Arc<Toolbox>, text: &str) -> Result<ExitCode> {
    ensure!(!text.trim().is_empty(), "the message is empty; write lapwing chat -m \"hello\"");
    let bus = Bus::open(home).await?;
    let mut gateway = Gateway::new(bus.clone())?;
    let (chat, turn) = Terminal::submit(&bus, text).await?;
    let mut printed = HashSet::new();
    let succeeded = loop {
        // With no gateway running, or none any longer, this process does the terminal's work.
        if !gateway.is_working()
            && let Some(lock) = vacancy(&bus).await?
        {
            gateway.work(lock, tools.clone(), Some(chat.id)).await?;
        }
        if let Some(succeeded) = print_news(&bus, &chat, turn, &mut printed).await? {
            break succeeded;
        }
        if !bus.pause(LOOK_EVERY).await {
            // Whoever pressed Ctrl-C does not want the turn resumed at the next start.
            Terminal::submit(&bus, "/stop").await?;
            break false;
        }
    };
    bus.shutdown.cancel();
    gateway.finish().await;
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Once the turn and all that it led to have ended, says whether they went well.
async fn print_news(
    bus: &Bus,
    chat: &Chat,
    turn: TurnId,
    printed: &mut HashSet<i64>,
) -> Result<Option<bool>> {
    let family = bus.store.read().await?.family(turn).await?;
    for (member, _) in &family {
        let said = bus.store.read().await?.said_by(*member, chat.id).await?;
        for row in said.iter().filter(|row| printed.insert(row.id)) {
            let pieces = text::pieces(&row.speech.text, row.speech.markdown, Dialect::Terminal);
            let files = row.speech.files.iter().map(|name| Part::File { name, content: &[] });
            let texts = pieces.iter().map(|piece| Part::Text(piece, &row.speech.buttons));
            texts.chain(files).try_for_each(Terminal::print)?;
            let mut tx = bus.store.write().await?;
            bus::record_piece(&mut tx, row, "printed", true).await?;
            tx.commit().await?;
        }
    }
    let endings: Option<Vec<Ending>> = family.into_iter().map(|(_, ending)| ending).collect();
    Ok(endings.map(|all| all.iter().all(|ending| matches!(ending, Ending::Done | Ending::Quiet))))
}
