//! `/uptime` and `/jobs chart`.

use anyhow::{Result, bail, ensure};

use super::{Answer, Invocation};
use crate::{
    capacity::{Class, Workload},
    domain::JobId,
    jobs,
    jobs::{Actor, Histories, JobError, JobView, prose},
    store::Db,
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

async fn find(call: &Invocation<'_>, text: &str) -> Result<(Histories, Period)> {
    let mut db = call.app.store.read_at_length().await?;
    let (watches, period) = watches_and_period(call, &mut db, text).await?;
    Ok((jobs::histories(&mut db, watches, &period, jobs::Values::NotWanted).await?, period))
}

/// A job's own name may end in what looks like a period, so that is tried first.
async fn watches_and_period(
    call: &Invocation<'_>,
    db: &mut Db,
    text: &str,
) -> Result<(Vec<JobView>, Period)> {
    let now = time::now();
    let zone = call.app.config().zone_of(&call.origin.chat);
    let actor = Actor::InChat(&call.origin);
    let words: Vec<&str> = text.split_whitespace().collect();
    let period_of = |words: &[&str]| match words {
        [] => Ok(Period::usual(now)),
        words => Period::read(&words.join(" "), now, zone),
    };
    let all = match period_of(&words) {
        Ok(period) => Some((jobs::watches(db, actor, None).await?, period)),
        Err(_) => None,
    };
    for (what, period) in (1..=words.len()).rev().map(|at| words.split_at(at)) {
        let Ok(period) = period_of(period) else { continue };
        let what = what.join(" ");
        // Looking for it in vain would load every job again.
        if let Some((all, _)) = &all
            && what.parse::<JobId>().is_err()
            && !all.iter().any(|view| view.has_name_or_tag(&what))
        {
            continue;
        }
        match jobs::watches(db, actor, Some(&what)).await {
            Err(JobError::NotFound(_)) => {}
            found => return Ok((found?, period)),
        }
    }
    if let Some(all) = all {
        return Ok(all);
    }
    // If the first word names a watch, the fault lies with the period.
    if let Some((what, period)) = words.split_first()
        && jobs::watches(db, actor, Some(what)).await.is_ok()
    {
        period_of(period)?;
    }
    bail!(
        "`{text}` is no watch or tag here, with or without a period; /jobs lists the watches, and a \
         period comes last, written 24h, 30d or last month"
    )
}
