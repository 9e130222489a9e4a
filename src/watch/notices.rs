//! From a watch's news to its chat: through quiet hours, a summary, or the model.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::rules::{Kind, News};
use crate::{
    app::App,
    domain::{ChatId, Job, MessageBody, Rule, RunId, Source, Watch, Work},
    store::{Alert, NewWork, Outgoing, RunState, Tx},
    text, time,
    time::{MINUTE, Millis},
};

/// This many failures or recoveries at once make one message.
const MANY: usize = 3;
const MOST_LISTED: usize = 25;
/// How long a failure waits to learn whether others have failed with it.
const GATHERING: Millis = 2 * MINUTE;

#[derive(Serialize, Deserialize)]
struct Notice {
    news: News,
    name: String,
    is_trouble: bool,
}

impl Notice {
    fn headline(&self) -> String {
        let sign = match self.news.kind {
            Kind::Started if self.is_trouble => "🔴",
            Kind::Ended | Kind::Mended | Kind::Settled | Kind::Online => "🟢",
            Kind::Changed | Kind::Started => "🔔",
            Kind::Broken | Kind::Unstable | Kind::Certificate => "⚠️",
        };
        format!("{sign} {} {}", self.name, self.news.headline)
    }
}

/// Whether it is about reaching a target, which many watches can fail to do for one cause.
pub fn is_trouble(watch: &Watch, kind: Kind) -> bool {
    matches!(kind, Kind::Broken | Kind::Mended | Kind::Online)
        || (watch.rule == Rule::Down && matches!(kind, Kind::Started | Kind::Ended))
}

pub async fn tell(app: &App, tx: &mut Tx, job: &Job, run: RunId, news: News) -> Result<()> {
    let Some(watch) = job.watch() else { return Ok(()) };
    let is_upkeep = matches!(news.kind, Kind::Broken | Kind::Mended | Kind::Online);
    let is_trouble = is_trouble(watch, news.kind);
    // That a watch is broken is for its maker to hear, not for its audience.
    let chat = tx.chat(if is_upkeep { job.chat } else { job.to }).await?;
    let now = time::now();
    let quiet = chat.quiet.filter(|_| !watch.is_urgent());
    let due = quiet.map_or(now, |hours| hours.end_after(now, app.config().zone_of(&chat)));
    // Each watch finds out at its own next check, so those that were offline wait for the rest.
    let due = if news.kind == Kind::Online { due + GATHERING.min(job.interval(now)) } else { due };
    let notice = Notice { news, name: job.name.clone(), is_trouble };
    if due > now || is_trouble {
        tx.hold_alert(run, chat.id, &notice, due).await
    } else {
        announce(tx, run, chat.id, &notice).await
    }
}

/// Sends the alerts whose wait is over.
pub async fn release_alerts(app: &App) -> Result<()> {
    let chats = app.store.read().await?.chats_with_alerts(time::now()).await?;
    for chat in chats {
        let mut tx = app.store.write().await?;
        // Read under the lock, or an alert that was committed during the wait would miss its summary.
        let now = time::now();
        let alerts: Vec<Alert<Notice>> = tx.alerts(chat, now).await?;
        let troubles = alerts.iter().filter(|alert| alert.notice.is_trouble);
        // What cannot be delivered anyway may as well be summed up with what follows it.
        let is_cut_off = app.health.is_failing(tx.chat(chat).await?.place.address.platform());
        let is_gathering = troubles.clone().all(|alert| now - alert.due_at < GATHERING)
            && tx.is_any_unsure(chat).await?;
        let (troubles, rest): (Vec<_>, Vec<_>) = alerts.iter().partition(|it| it.notice.is_trouble);
        let troubles = if is_cut_off || is_gathering { Vec::new() } else { troubles };
        let distinct: std::collections::HashSet<_> =
            troubles.iter().map(|it| &it.notice.name).collect();
        let (summed, mut single) = if distinct.len() >= MANY {
            (troubles, rest)
        } else {
            (Vec::new(), [troubles, rest].concat())
        };
        single.sort_by_key(|alert| alert.id);
        for alert in &single {
            announce(&mut tx, alert.run, chat, &alert.notice).await?;
        }
        summarise(&mut tx, chat, &summed).await?;
        for alert in single.iter().chain(&summed) {
            tx.drop_alert(alert.id).await?;
        }
        if !single.is_empty() || !summed.is_empty() {
            tx.commit().await?;
        }
    }
    Ok(())
}

async fn summarise(tx: &mut Tx, chat: ChatId, alerts: &[&Alert<Notice>]) -> Result<()> {
    if alerts.is_empty() {
        return Ok(());
    }
    let failed =
        alerts.iter().filter(|it| matches!(it.notice.news.kind, Kind::Started | Kind::Broken));
    let mut text = match (failed.count(), alerts.len()) {
        (0, all) => format!("{all} watches are back:"),
        (failed, all) if failed == all => {
            format!("{all} watches failed together, perhaps for one cause such as the network:")
        }
        _ => "Several watches failed together, and some or all are back:".to_owned(),
    };
    for Alert { notice, .. } in alerts.iter().take(MOST_LISTED) {
        let detail = text::one_line(&notice.news.detail, 100);
        text += format!("\n{}: {detail}", notice.headline()).trim_end_matches([':', ' ']);
    }
    if alerts.len() > MOST_LISTED {
        text += &format!("\n… and {} more; /jobs lists them", alerts.len() - MOST_LISTED);
    }
    for alert in alerts {
        let detail = format!("in a summary: {}", alert.notice.news.headline);
        tx.finish_run(alert.run, RunState::Notified, &detail).await?;
    }
    tx.enqueue_message(Outgoing::notice(chat, MessageBody::plain(text))).await
}

async fn announce(tx: &mut Tx, run: RunId, chat: ChatId, notice: &Notice) -> Result<()> {
    let Some(job) = tx.job_of_run(run).await? else { return Ok(()) };
    let Some(watch) = job.watch() else { return Ok(()) };
    let News { kind, headline, detail } = &notice.news;
    let link = match &watch.source {
        Source::Url(_) => watch.source.to_string(),
        _ => String::new(),
    };
    let parts = [notice.headline(), detail.clone(), link];
    let plain = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
    let is_news = matches!(kind, Kind::Changed | Kind::Started | Kind::Ended);
    if let Some(then) = watch.then.as_ref().filter(|_| is_news) {
        let text =
            format!("The user's instruction: {then}\n\nThe news:\n{}", text::as_data(&plain));
        let work = Work::Then { run, text, fallback: plain };
        let home = tx.chat(job.chat).await?;
        return tx.enqueue_work(NewWork::new(&home, job.person, &work)).await.map(drop);
    }
    let detail = format!("{headline}\n{}", text::clip(detail, 1500));
    tx.finish_run(run, RunState::Notified, detail.trim_end()).await?;
    tx.enqueue_message(Outgoing::notice(chat, job.with_buttons(MessageBody::plain(plain)))).await
}
