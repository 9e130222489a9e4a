//! `lapwing outbox`.

use anyhow::{Result, ensure};
use clap::Subcommand;

use crate::{
    config::{Config, Home},
    domain::DeliveryId,
    store::{DeliveryState, Store},
    text, time,
};

#[derive(Subcommand)]
pub enum Action {
    /// List waiting and parked messages, with the reason for each (the default)
    List,
    /// Send a parked message again
    Retry {
        /// All parked messages if left out
        id: Option<DeliveryId>,
    },
    /// Give up a parked message for good
    Drop { id: DeliveryId },
}

pub async fn run(home: &Home, action: Option<Action>) -> Result<String> {
    let store = Store::open(home, Config::load(home)?.database.as_ref()).await?;
    let mut tx = store.write().await?;
    let (count, id, verb) = match action.unwrap_or(Action::List) {
        Action::List => {
            drop(tx);
            return list(&mut store.read().await?).await;
        }
        Action::Retry { id } => (tx.unpark(id).await?, id, "Queued again"),
        Action::Drop { id } => (tx.discard(id).await?, Some(id), "Dropped"),
    };
    ensure!(
        count > 0 || id.is_none(),
        "no parked message has that id; `lapwing outbox` lists them"
    );
    tx.commit().await?;
    Ok(format!("{verb}: {count}"))
}

async fn list(db: &mut crate::store::Db) -> Result<String> {
    let mut lines = Vec::new();
    for row in db.undelivered().await? {
        let state = if row.state == DeliveryState::Parked { "parked" } else { "waiting" };
        lines.push(format!(
            "{} {state} for {}, {} old, {}: {:?}{}",
            row.id,
            db.chat(row.chat).await?.place.address,
            time::show_duration(time::now() - row.created_at),
            text::counted(row.body.text.lines().count(), "line"),
            text::one_line(&row.body.text, 60),
            row.error.map(|why| format!("\n    {why}")).unwrap_or_default()
        ));
    }
    for id in db.damaged_deliveries().await? {
        lines.push(format!("{id} parked, and too damaged to read"));
    }
    Ok(if lines.is_empty() {
        "Everything has been delivered.".to_owned()
    } else {
        lines.join("\n")
    })
}
