//! `lapwing chat`. It talks through the tables, so any process may be the gateway.

use std::{collections::HashSet, fs::File, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Result, ensure};

use super::run::Frontend;
use crate::{
    app::App,
    bus,
    bus::Downloaders,
    channels::{Part, Terminal},
    config::Home,
    domain::{Chat, DeliveryId, TurnId},
    gateway::Gateway,
    store::{FinalState, PiecePosition},
    text::Dialect,
    tools::Toolbox,
};

const LOOK_EVERY: Duration = Duration::from_millis(40);

pub async fn converse(home: Home, tools: Arc<Toolbox>) -> Result<()> {
    let app = App::open(home, tools.names()).await?;
    if let Some(lock) = vacancy(&app).await? {
        return super::run::serve(app, tools, lock, Frontend::Terminal).await.map(drop);
    }
    super::run::greet(&app);
    let mut client = Gateway::new(app.clone())?;
    client.connect(vec![Arc::new(Terminal::new(app))]);
    client.finish().await;
    Ok(())
}

/// The home's lock, if no gateway is running.
async fn vacancy(app: &App) -> Result<Option<File>> {
    let is_shared = app.store.is_shared();
    let has_nodes = is_shared && !app.store.read().await?.nodes().await?.is_empty();
    if has_nodes { Ok(None) } else { app.home.lock(app.config().lock_mode()) }
}

/// Prints the answer, and those of any subagents that it starts. Fails if the turn did.
pub async fn ask_once(home: Home, tools: Arc<Toolbox>, text: &str) -> Result<ExitCode> {
    ensure!(!text.trim().is_empty(), "the message is empty; write lapwing chat -m \"hello\"");
    let app = App::open(home, tools.names()).await?;
    let mut gateway = Gateway::new(app.clone())?;
    let (chat, turn) = Terminal::submit(&app, text).await?;
    let mut printed = HashSet::new();
    let succeeded = loop {
        // With no gateway running, or none any longer, this process does the terminal's work.
        if !gateway.is_working()
            && let Some(lock) = vacancy(&app).await?
        {
            gateway.work(lock, tools.clone(), Downloaders::new(), Some(chat.id)).await?;
        }
        if let Some(succeeded) = print_news(&app, &chat, turn, &mut printed).await? {
            break succeeded;
        }
        if !app.pause(LOOK_EVERY).await {
            // Whoever pressed Ctrl-C does not want the turn resumed at the next start.
            Terminal::submit(&app, "/stop").await?;
            break false;
        }
    };
    app.shutdown.cancel();
    gateway.finish().await;
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Once the turn and all that it led to have ended, says whether they went well.
async fn print_news(
    app: &App,
    chat: &Chat,
    turn: TurnId,
    printed: &mut HashSet<DeliveryId>,
) -> Result<Option<bool>> {
    let family = app.store.read().await?.family(turn).await?;
    for (member, _) in &family {
        let said = app.store.read().await?.messages_of_turn(*member, chat.id).await?;
        for row in said.iter().filter(|row| printed.insert(row.id)) {
            let pieces = row.body.pieces(Dialect::Terminal, chat.place.address);
            let mut texts = pieces.iter().map(|piece| Part::Text(piece, &row.body.buttons));
            texts.try_for_each(Terminal::print)?;
            for (position, name) in row.body.files.iter().enumerate() {
                let file = &app.store.outbox_file(row.id, position).await?;
                Terminal::print(Part::File { name, file })?;
            }
            let mut tx = app.store.write().await?;
            bus::record_piece(&mut tx, row, "printed", PiecePosition::Last).await?;
            tx.commit().await?;
        }
    }
    let states: Option<Vec<FinalState>> = family.into_iter().map(|(_, state)| state).collect();
    Ok(states
        .map(|all| all.iter().all(|state| matches!(state, FinalState::Done | FinalState::Quiet))))
}
