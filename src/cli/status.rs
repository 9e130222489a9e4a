//! `lapwing status`.

use anyhow::Result;

use crate::{app::App, budget, status, time};

pub async fn run(app: &App, as_json: bool) -> Result<String> {
    let now = status::overview(app).await?;
    if as_json {
        return Ok(serde_json::to_string_pretty(&now)?);
    }
    let mut lines =
        Vec::from_iter((!now.running).then(|| "The gateway is not running.".to_owned()));
    for node in &now.nodes {
        lines.push(format!(
            "Running on {} for {}",
            node.name,
            time::show_duration(time::now() - node.started_at)
        ));
        lines.extend(node.channels.iter().map(|(channel, state)| format!("  {channel}: {state}")));
    }
    let it = &now.counts;
    lines.extend([
        format!("Model: {}", now.model.as_deref().unwrap_or("none")),
        format!("Inbox: {} turns, {} subagents", it.turns, it.subagents),
        format!("Outbox: {} waiting, {} parked", it.waiting, it.parked),
        format!(
            "Jobs: {} schedules, {} watches, {} paused, {} failing",
            it.schedules, it.watches, it.paused, it.failing
        ),
        budget::report(&app.config(), &mut app.store.read().await?, None).await?,
    ]);
    lines.extend(now.logins_needed);
    Ok(lines.join("\n"))
}
