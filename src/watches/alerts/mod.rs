//! From a watch's news to its chat, as `policy` decides: at once, later, in a summary, or through
//! the model.

mod notice;
pub mod policy;

use std::collections::HashSet;

use anyhow::Result;

use self::{
    notice::{Notice, with_buttons},
    policy::{Release, Situation, Troubles, Verdict},
};
use super::{
    Watch,
    news::{News, NewsKind},
    state::State,
};
use crate::{
    app::App,
    browser,
    config::Config,
    domain::{ChatId, FileId, Job, JobVerb, Mention, Mentions, MessageBody, RunId, Work},
    store::{Db, HeldAlert, NewWork, Outgoing, Priority, RunState, Tx},
    text, time,
};

/// The longest change that the model is given. A longer one goes to the chat unjudged.
const MOST_JUDGED_CHARS: usize = 200_000;
/// So does news that comes while this much of the same watch's is still waiting for the model.
const MOST_UNJUDGED: usize = 100;
/// Of a notice, on its run. Both sides of a shortened diff fit.
const DETAIL_CHARS: usize = 3000;

/// A piece of news, with where it goes and whether it does.
pub struct Alert {
    notice: Notice,
    chat: ChatId,
    pub verdict: Verdict,
}

impl Alert {
    pub async fn new(
        config: &Config,
        db: &mut Db,
        job: &Job,
        watch: &Watch,
        state: &State,
        mut news: News,
    ) -> Result<Self> {
        if watch.rule.is_about_outages() && matches!(news.kind, NewsKind::Started | NewsKind::Still)
        {
            news.detail += &notice::behind(&db.dependents(job.id).await?);
        }
        let chat = db.chat(if policy::is_upkeep(news.kind) { job.chat } else { job.to }).await?;
        let now = time::now();
        let quiet_until = chat.quiet.map(|hours| hours.end_after(now, config.zone_of(&chat)));
        let situation = Situation {
            now,
            interval: job.interval(now),
            is_flapping: state.unstable,
            quiet_until: quiet_until.filter(|end| *end > now),
            snoozed_until: job.snooze_after(now),
            is_acknowledged: state.since.is_some() && job.acknowledged_at >= state.since,
        };
        let verdict = policy::decide(news.kind, watch, &situation);
        let is_trouble = policy::is_trouble(news.kind, watch);
        Ok(Self {
            notice: Notice {
                news,
                name: job.name.clone(),
                is_trouble,
                tone: state.tone(&watch.rule),
            },
            chat: chat.id,
            verdict,
        })
    }

    pub fn news(&self) -> &News {
        &self.notice.news
    }

    /// `run` is the check that brought the news.
    pub async fn dispatch(self, tx: &mut Tx, run: RunId) -> Result<()> {
        match self.verdict {
            Verdict::Send => announce(tx, run, self.chat, &self.notice).await,
            Verdict::Hold { until, .. } => tx.hold_alert(run, self.chat, &self.notice, until).await,
            Verdict::Suppress(_) => Ok(()),
        }
    }
}

/// Sends the held alerts whose wait is over.
pub async fn release_alerts(app: &App) -> Result<()> {
    let chats = app.store.read().await?.chats_with_alerts(time::now()).await?;
    let mut outcome = Ok(());
    for chat in chats {
        outcome = outcome.and(release_in(app, chat).await);
    }
    outcome
}

/// A chat's alerts whose wait is over, and how its troubles among them are to be told.
async fn releasable(
    app: &App,
    db: &mut Db,
    chat: ChatId,
) -> Result<(Vec<HeldAlert<Notice>>, Release)> {
    let now = time::now();
    let mut due: Vec<HeldAlert<Notice>> = db.alerts(chat, now).await?;
    let is_trouble = |alert: &&HeldAlert<Notice>| alert.notice.iter().any(|it| it.is_trouble);
    let troubles = || due.iter().filter(is_trouble);
    let notices = troubles().flat_map(|alert| &alert.notice);
    let names = notices.filter(|notice| notice.can_be_summed()).map(|notice| &notice.name);
    let platform = db.chat(chat).await?.place.address.platform();
    let release = policy::release(&Troubles {
        watches: names.collect::<HashSet<_>>().len(),
        longest_wait: troubles().map(|alert| now - alert.due_at).max().unwrap_or(0),
        may_grow: db.is_any_unsure(chat).await?,
        is_chat_unreachable: app.health.is_unreachable(platform),
    });
    due.retain(|alert| !is_trouble(&alert) || release != Release::NotYet);
    Ok((due, release))
}

async fn release_in(app: &App, chat: ChatId) -> Result<()> {
    if releasable(app, &mut app.store.read().await?, chat).await?.0.is_empty() {
        return Ok(());
    }
    let mut tx = app.store.write().await?;
    // Read again under the lock, or an alert that was committed meanwhile would miss its summary.
    let (due, release) = releasable(app, &mut tx, chat).await?;
    let mut summed = Vec::new();
    let mut pinged = Vec::new();
    let mut runs = Vec::new();
    for alert in &due {
        match &alert.notice {
            Some(notice) if notice.can_be_summed() && release == Release::AsSummary => {
                let detail = format!("in a summary: {}", notice.news.headline);
                tx.finish_run(alert.run, RunState::Notified, &detail).await?;
                summed.push(notice);
                runs.push(alert.run);
                let job = tx.job_of_run(alert.run).await?;
                pinged.extend(job.iter().flat_map(|job| pings(job, chat, notice.news.kind)));
            }
            Some(notice) => announce(&mut tx, alert.run, chat, notice).await?,
            None => announce_damaged(&mut tx, alert.run, chat).await?,
        }
        tx.drop_alert(alert.id).await?;
    }
    if !summed.is_empty() {
        let mentions = Mentions::from_iter(pinged);
        let body = MessageBody { mentions, ..MessageBody::plain(notice::summary(&summed)) };
        let screenshots = summed.iter().filter_map(|notice| notice.news.screenshot);
        let summary = Outgoing { runs, ..Outgoing::notice(chat, body, Priority::Alert) };
        send(&mut tx, summary, screenshots.collect()).await?;
    }
    tx.commit().await
}

async fn announce_damaged(tx: &mut Tx, run: RunId, chat: ChatId) -> Result<()> {
    let Some(Job { id, name, .. }) = tx.job_of_run(run).await? else { return Ok(()) };
    tx.finish_run(run, RunState::Failed, "its stored notice was damaged").await?;
    let text = format!(
        "⚠️ {name} had news, but what was stored of it is damaged. /jobs explain {id} shows how it stands."
    );
    tx.enqueue_message(Outgoing::notice(chat, MessageBody::plain(text), Priority::Alert)).await
}

async fn announce(tx: &mut Tx, run: RunId, chat: ChatId, notice: &Notice) -> Result<()> {
    let Some(job) = tx.job_of_run(run).await? else { return Ok(()) };
    let Ok(Some(watch)) = Watch::of(&job) else { return announce_damaged(tx, run, chat).await };
    let News { kind, headline, detail, screenshot, .. } = &notice.news;
    let mut plain = notice.text(&watch);
    if let Some(then) = watch.options.then.as_ref().filter(|_| policy::is_finding(*kind)) {
        let whole = notice.whole_text(&watch);
        if whole.chars().nth(MOST_JUDGED_CHARS).is_some() {
            plain += "\nThe change is too long for the model to judge.";
        } else if tx.turns_of_job(job.id).await?.len() >= MOST_UNJUDGED {
            plain += "\nThe model is too far behind to judge this.";
        } else {
            let text =
                format!("The user's instruction: {then}\n\nThe news:\n{}", text::as_data(&whole));
            let work = Work::Then { run, text, fallback: plain, screenshot: *screenshot };
            let home = tx.chat(job.chat).await?;
            return tx.enqueue_work(NewWork::new(&home, job.person, &work)).await.map(drop);
        }
    }
    let detail = format!("{headline}\n{}", text::clip(detail, DETAIL_CHARS));
    tx.finish_run(run, RunState::Notified, detail.trim_end()).await?;
    let mut body =
        MessageBody { mentions: pings(&job, chat, *kind).collect(), ..MessageBody::plain(plain) };
    if notice.news.offer.is_some() {
        body.text += &format!("\nIf that is right, press Use or write /jobs use {}", job.id);
        body = body.with_job_button("Use", JobVerb::Use, job.id);
    }
    let body = with_buttons(body, job.id, &watch, *kind);
    let priority = if notice.is_trouble { Priority::Alert } else { priority(&watch) };
    send(tx, Outgoing::notice(chat, body, priority).of_run(run), Vec::from_iter(*screenshot)).await
}

/// News of a watch's own health is for its maker, and pings no one.
fn pings(job: &Job, chat: ChatId, kind: NewsKind) -> impl Iterator<Item = Mention> {
    job.mentions.all().iter().filter(move |_| chat == job.to && !policy::is_upkeep(kind)).cloned()
}

async fn send(tx: &mut Tx, mut message: Outgoing, screenshots: Vec<FileId>) -> Result<()> {
    for screenshot in screenshots {
        if tx.has_file(screenshot).await? {
            message.body.files.push(browser::SCREENSHOT.to_owned());
            message.files.push(screenshot);
        } else {
            message.body.text += "\nIts screenshot is gone, since one is kept for only a day.";
        }
    }
    tx.enqueue_message(message).await
}

fn priority(watch: &Watch) -> Priority {
    if watch.is_urgent() { Priority::Alert } else { Priority::Notice }
}

/// Sends what has become of the `news` that a watch's `then` was given.
pub async fn pass_on(
    tx: &mut Tx,
    run: RunId,
    body: MessageBody,
    news: &str,
    screenshot: Option<FileId>,
) -> Result<()> {
    let Some(job) = tx.job_of_run(run).await? else { return Ok(()) };
    let Some(watch) = Watch::of(&job)? else { return Ok(()) };
    tx.finish_run(run, RunState::Notified, &text::clip(news, DETAIL_CHARS)).await?;
    let body = MessageBody { mentions: job.mentions.clone(), ..body };
    let body = with_buttons(body, job.id, &watch, NewsKind::Changed);
    let notice = Outgoing::notice(job.to, body, priority(&watch)).of_run(run);
    send(tx, notice, Vec::from_iter(screenshot)).await
}
