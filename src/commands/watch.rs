//! `/watch` and `/quiet`.

use anyhow::{Result, ensure};

use super::{Answer, Invocation, clauses};
use crate::{jobs, time, time::Hours};

const USAGE: &str = "Write, for example:\n/watch example.org/news\n\
    /watch example.org every 1m when down\n/watch shop.example/kettle select .price when below 40";

pub async fn watch(call: &Invocation<'_>) -> Result<Answer> {
    ensure!(!call.rest.is_empty(), "say what to watch. {USAGE}");
    let spec = clauses::new_watch(call.rest)?;
    let change = jobs::prepare_watch(call.app, call.requester(), None, &spec).await?;
    let mut answer = super::jobs::apply(call, change).await?;
    if let Some(doubt) = spec.name.as_deref().and_then(clauses::doubt_about) {
        answer.body.text += &format!("\n\n{doubt}");
    }
    Ok(answer)
}

pub async fn quiet(call: &Invocation<'_>) -> Result<Answer> {
    let chat = &call.origin.chat;
    let now = time::now();
    let zone = call.app.config().zone_of(chat);
    let describe = |hours: Option<Hours>| match hours {
        Some(hours) => format!(
            "Quiet hours are {hours} ({zone}). Watch notices wait until they end, unless they are \
             urgent. /quiet off ends them."
        ),
        None => "There are no quiet hours. Set some with /quiet 23:00-07:00".to_owned(),
    };
    let hours = match call.rest.to_lowercase().as_str() {
        "" => return call.says(describe(chat.quiet)).await,
        "off" | "none" => None,
        text => Some(text.parse::<Hours>()?),
    };
    call.may_change_settings()?;
    let mut tx = call.app.store.write().await?;
    tx.set_quiet(chat.id, hours, hours.map_or(now, |hours| hours.end_after(now, zone))).await?;
    Ok(Answer::new(tx, describe(hours)))
}
