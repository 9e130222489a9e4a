//! `/uptime` and `/jobs chart`.

use anyhow::{Result, bail, ensure};

use super::{Answer, Invocation};
use crate::{
    capacity::{Class, Workload},
    jobs,
    jobs::{Actor, Histories, JobError, prose},
    time,
    time::Period,
};

pub async fn uptime(call: &Invocation<'_>) -> Result<Answer> {
    let (all, period) = find(call, call.rest).await?;
    call.says(prose::report(&all, &period, prose::Reader::Person)).await
}

/// `text` is a watch, and perhaps a period.
pub async fn chart(call: &Invocation<'_>, text: &str) -> Result<Answer> {
    const USAGE: &str = "name one watch, as in /jobs chart 3, or /jobs chart 3 7d";
    ensure!(!text.is_empty(), "{USAGE}");
    let (all, period) = find(call, text).await?;
    let [history] = &all.worst[..] else { bail!("{USAGE}") };
    let store = &call.app.store;
    let chart = jobs::chart_of(&mut store.read_at_length().await?, history, &period).await?;
    let png = jobs::draw(&chart, Workload::new(Class::Person, call.origin.chat.id)).await?;
    let file = store.add_file(&png[..], png.len() as u64).await?;
    let mut answer = call.says(prose::report(&all, &period, prose::Reader::Person)).await?;
    answer.body.files.push(format!("chart-{}.png", history.view.job.id));
    answer.files.push(file);
    Ok(answer)
}

/// A job's own name may end in what looks like a period, so that is tried first.
async fn find(call: &Invocation<'_>, text: &str) -> Result<(Histories, Period)> {
    let now = time::now();
    let zone = call.app.config().zone_of(&call.origin.chat);
    let words: Vec<&str> = text.split_whitespace().collect();
    let readings = (0..=words.len()).rev().filter_map(|at| {
        let (what, period) = words.split_at(at);
        let period = match period {
            [] => Period::usual(now),
            words => Period::read(&words.join(" "), now, zone).ok()?,
        };
        Some((what.join(" "), period))
    });
    let mut db = call.app.store.read_at_length().await?;
    let mut histories = async |what: Option<&str>, period: &Period| {
        let actor = Actor::InChat(&call.origin);
        jobs::histories(&mut db, actor, what, period, jobs::Values::NotWanted).await
    };
    for (what, period) in readings {
        match histories(Some(&*what).filter(|what| !what.is_empty()), &period).await {
            Err(JobError::NotFound(_)) => {}
            found => return Ok((found?, period)),
        }
    }
    // If the first word names a watch, the fault lies with the period.
    if let Some((what, period)) = words.split_first()
        && histories(Some(what), &Period::usual(now)).await.is_ok()
    {
        Period::read(&period.join(" "), now, zone)?;
    }
    bail!(
        "`{text}` is no watch or tag here, with or without a period; /jobs lists the watches, and a \
         period comes last, written 24h, 30d or last month"
    )
}
