//! The day's tokens: who may still spend, and what they have spent.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Datelike;

use crate::{
    access,
    app::App,
    config::Config,
    domain::{ChatId, JobId, Origin, Usage},
    store::{Db, Spender, Tx},
    time,
};

pub fn today(config: &Config) -> i64 {
    time::day(time::now(), config.zone())
}

pub fn spender(config: &Config, origin: &Origin, job: Option<JobId>) -> Spender {
    let member = Some(origin.person).filter(|_| !origin.is_owner());
    Spender { day: today(config), chat: origin.chat.id, job, member }
}

/// Why no further model call may be made today, if that is so.
pub async fn refusal(app: &App, by: &Spender) -> Result<Option<String>> {
    let budget = app.config().budget.daily_tokens;
    let [all, members, own] = app.store.read().await?.spent(by).await?;
    let what = match by.member {
        _ if all >= budget => format!("Today's budget of {budget} tokens"),
        Some(_) if members >= budget / 2 => "The members' half of today's budget".to_owned(),
        Some(_) if own >= budget / 10 => "Your tenth of today's budget".to_owned(),
        _ => return Ok(None),
    };
    Ok(Some(format!(
        "{what} is used up, so I cannot use the model until midnight. Reminders and watches go \
         on. An owner can raise budget.daily_tokens and send /reload."
    )))
}

pub async fn spend(app: &App, tx: &mut Tx, by: &Spender, usage: &Usage) -> Result<()> {
    let (total, budget) = (tx.spend(by, usage).await?, app.config().budget.daily_tokens);
    let warning = budget / 5 * 4;
    if total >= warning && total - usage.weight() < warning {
        let text = format!(
            "Over 80% of today's budget is used: {total} of {budget} tokens. /usage shows where \
             they went, and budget.daily_tokens sets the limit."
        );
        access::notify_owner(app, tx, &format!("budget {} {budget}", by.day), &text, None).await?;
    }
    Ok(())
}

/// Today and this month, of one chat or of all.
pub async fn report(config: &Config, db: &mut Db, only: Option<ChatId>) -> Result<String> {
    let today = today(config);
    let first = today - i64::from(time::local(time::now(), config.zone()).day0());
    let mut rows = db.usage_since(first).await?;
    rows.retain(|row| only.is_none_or(|chat| row.chat == chat));
    let (mut day, mut month) = (Usage::default(), Usage::default());
    let mut parts: [BTreeMap<String, Usage>; 3] = <_>::default();
    for row in &rows {
        month.add(&row.usage);
        if row.day == today {
            day.add(&row.usage);
        }
        let names = [
            Some(row.usage.model.clone()),
            Some(row.chat.to_string()),
            row.job.map(|id| format!("job {id}")),
        ];
        for (part, name) in parts.iter_mut().zip(names) {
            name.into_iter().for_each(|name| part.entry(name).or_default().add(&row.usage));
        }
    }
    let mut lines =
        vec![format!("Today: {}", describe(&day)), format!("This month: {}", describe(&month))];
    for (part, is_chats) in parts.into_iter().zip([false, true, false]) {
        let mut largest: Vec<_> =
            part.into_iter().filter(|_| !is_chats || only.is_none()).collect();
        largest.sort_by_key(|(_, usage)| -usage.weight());
        for (name, usage) in largest.into_iter().take(5) {
            let name = if is_chats { db.chat(name.parse()?).await?.place.name } else { name };
            lines.push(format!("• {name}: {}", describe(&usage)));
        }
    }
    let whose = if only.is_some() { "This chat has" } else { "All chats have" };
    lines.push(format!(
        "{whose} used {} of today's budget of {}.",
        day.weight(),
        config.budget.daily_tokens
    ));
    Ok(lines.join("\n"))
}

fn describe(usage: &Usage) -> String {
    let cost = usage.cost.map(|cost| format!(", ${cost:.*}", if cost < 1.0 { 4 } else { 2 }));
    format!(
        "{} tokens in, {} cached, {} out{}",
        usage.input,
        usage.cached,
        usage.output,
        cost.unwrap_or_default()
    )
}
