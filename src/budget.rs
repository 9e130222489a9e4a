//! The day's tokens and searches: who may still spend, and what they have spent.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Datelike;

use crate::{
    access,
    app::App,
    config::Config,
    domain::{ChatId, JobId, Origin, Usage},
    store::{Account, Db, Spent, Tx},
    time,
};

pub fn today(config: &Config) -> i64 {
    time::day(time::now(), config.zone())
}

pub fn account(config: &Config, origin: &Origin, job: Option<JobId>) -> Account {
    let member = Some(origin.person).filter(|_| !origin.is_owner());
    Account { day: today(config), chat: origin.chat.id, job, member }
}

/// Why no further model call may be made today, if that is so.
pub async fn refusal(app: &App, by: &Account) -> Result<Option<String>> {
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

pub async fn spend(app: &App, tx: &mut Tx, by: &Account, usage: &Usage) -> Result<()> {
    let total = tx.spend(by, usage).await?;
    let budget = app.config().budget.daily_tokens;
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

/// Counts a search. If there is none left today, it says why instead.
pub async fn take_a_search(app: &App, origin: &Origin) -> Result<Option<String>> {
    let config = app.config();
    // The search itself then says how to set it up.
    if !config.search.is_set_up() {
        return Ok(None);
    }
    let limit = config.search.daily_searches;
    let mut tx = app.store.write_without_sync().await?;
    let what = if tx.count_up(today(&config), "searches").await? > limit.into() {
        "today's searches are"
    } else if !origin.is_owner()
        && tx.count_up(today(&config), "members' searches").await? > limit.div_ceil(2).into()
    {
        "the members' half of today's searches is"
    } else {
        return tx.commit().await.map(|()| None);
    };
    Ok(Some(format!(
        "{what} used up until midnight; an owner can raise search.daily_searches, now {limit}"
    )))
}

/// Today's and this month's usage, of one chat or of all.
pub async fn report(config: &Config, db: &mut Db, only: Option<ChatId>) -> Result<String> {
    let today = today(config);
    let first_of_month = today - i64::from(time::local(time::now(), config.zone()).day0());
    let mut rows = db.usage_since(first_of_month).await?;
    rows.retain(|row| only.is_none_or(|chat| row.chat == chat));
    let mut day = Usage::default();
    let mut month = Usage::default();
    for row in &rows {
        month.add(&row.usage);
        if row.day == today {
            day.add(&row.usage);
        }
    }
    let mut lines =
        vec![format!("Today: {}", describe(&day)), format!("This month: {}", describe(&month))];
    for (model, usage) in largest(&rows, |row| Some(row.usage.model.clone())) {
        lines.push(format!("• {model}: {}", describe(&usage)));
    }
    if only.is_none() {
        for (chat, usage) in largest(&rows, |row| Some(row.chat)) {
            lines.push(format!("• {}: {}", db.chat(chat).await?.place.name, describe(&usage)));
        }
    }
    for (job, usage) in largest(&rows, |row| row.job) {
        lines.push(format!("• job {job}: {}", describe(&usage)));
    }
    let whose = if only.is_some() { "This chat has" } else { "All chats have" };
    let budget = config.budget.daily_tokens;
    lines.push(format!("{whose} used {} of today's budget of {budget}.", day.weight()));
    Ok(lines.join("\n"))
}

/// The five largest totals when the rows are grouped by `key`.
fn largest<K: Ord>(rows: &[Spent], key: impl Fn(&Spent) -> Option<K>) -> Vec<(K, Usage)> {
    let mut totals = BTreeMap::<K, Usage>::new();
    for row in rows {
        if let Some(key) = key(row) {
            totals.entry(key).or_default().add(&row.usage);
        }
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|(_, usage)| -usage.weight());
    totals.truncate(5);
    totals
}

fn describe(usage: &Usage) -> String {
    let cost = usage.cost.map(|cost| format!(", {}", crate::text::dollars(cost)));
    format!(
        "{} tokens in, {} cached, {} out{}",
        usage.input,
        usage.cached,
        usage.output,
        cost.unwrap_or_default()
    )
}
