//! `/status`.

use anyhow::Result;

use super::{Answer, Invocation};
use crate::{chat::Work, store::DeliveryState, time};

pub async fn status(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { bus, origin, .. } = call;
    let mut tx = bus.store.write().await?;
    let open = tx.queued_in(origin.chat.id).await?;
    let count = |wanted: fn(&Work) -> bool| open.iter().filter(|row| wanted(&row.work)).count();
    let mut lines = vec![
        format!("Model: {}", bus.config().models.first().map_or("none", |model| &model.name)),
        format!("This chat: {} ({})", origin.chat.place.address, bus.zone(&origin.chat)),
        format!(
            "Turns open: {}, subagents: {}, jobs: {}",
            count(|work| matches!(work, Work::Message { .. } | Work::Wakeup { .. })),
            count(|work| matches!(work, Work::Subagent { .. })),
            tx.jobs(Some(origin.chat.id)).await?.len()
        ),
    ];
    if origin.is_owner() {
        lines.push(format!("Up for {}", time::show_duration(time::now() - bus.started_at)));
        lines.extend(
            bus.health.all().iter().map(|(platform, status)| format!("{platform}: {status}")),
        );
        let undelivered = tx.undelivered().await?;
        let parked = undelivered.iter().filter(|row| row.state == DeliveryState::Parked).count();
        if !undelivered.is_empty() {
            let waiting = undelivered.len() - parked;
            lines
                .push(format!("Outbox: {waiting} waiting, {parked} parked (see `lapwing outbox`)"));
        }
    }
    Ok(Answer::new(tx, lines.join("\n")))
}
