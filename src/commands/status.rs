//! `/status`.

use anyhow::Result;

use super::{Answer, Invocation};
use crate::{
    domain::Work,
    jobs,
    jobs::{Actor, prose},
    mcp,
    store::Counts,
    time,
};

pub async fn status(call: &Invocation<'_>) -> Result<Answer> {
    let Invocation { app, origin, .. } = call;
    let jail = if origin.is_owner() { Some(app.jail().await) } else { None };
    let mut db = app.store.read().await?;
    let open = db.queued_in(origin.chat.id).await?;
    let count = |wanted: fn(&Work) -> bool| open.iter().filter(|row| wanted(&row.work)).count();
    let views = jobs::list(&mut db, Actor::InChat(origin)).await?;
    let config = app.config();
    let picked = config.models.iter().find(|it| Some(&it.name) == origin.chat.model.as_ref());
    let model = picked.or(config.models.first());
    let mut lines = vec![
        format!("Model: {}", model.map_or("none", |model| &model.name)),
        format!(
            "This chat: {} ({})",
            origin.chat.place.address,
            app.config().zone_of(&origin.chat)
        ),
        format!(
            "Turns open: {}, subagents: {}, jobs: {}, job runs: {}",
            count(|work| matches!(work, Work::Message { .. } | Work::Wakeup { .. })),
            count(|work| matches!(work, Work::Subagent { .. })),
            views.len(),
            count(|work| work.run().is_some())
        ),
    ];
    lines.extend(prose::alarms(&views));
    if origin.is_owner() {
        lines.push(format!("Up for {}", time::show_duration(time::now() - app.started_at)));
        lines.extend(
            app.health.all().iter().map(|(platform, status)| format!("{platform}: {status}")),
        );
        lines.extend(app.health.problems().into_iter().map(|problem| problem.text));
        lines.extend(jail.map(|jail| format!("Sandbox: {jail}")));
        lines.extend(
            app.models().is_failing().then(|| "The main model has just been failing.".to_owned()),
        );
        lines.extend(app.models().overrides().iter().map(|what| format!("Overridden for {what}")));
        let Counts { waiting, parked, .. } = db.counts().await?;
        if waiting + parked > 0 {
            lines
                .push(format!("Outbox: {waiting} waiting, {parked} parked (see `lapwing outbox`)"));
        }
    }
    drop(db);
    if origin.is_owner() {
        lines.extend(mcp::logins_needed(&config, &app.store).await?);
    }
    call.says(lines.join("\n")).await
}
