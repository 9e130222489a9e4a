//! A chat's background work: what is under way, and steering or ending it. `/tasks` and the
//! `subagents` tool both come here.

use anyhow::{Context, Result, bail, ensure};

use crate::{
    config::redact,
    domain::{Call, ChatId, Entry, Origin, Process, Work},
    jobs,
    store::{Db, NewWork, Queued, Tx},
    text, time,
};

const MOST_LISTED: usize = 30;
/// Enough for a reply with as many calls as a step can have.
const LAST_ENTRIES: i64 = 200;

#[derive(Clone)]
pub struct Task {
    pub row: Queued,
    pub label: String,
}

impl Task {
    /// Its number and its label.
    pub fn title(&self) -> String {
        format!("#{} {}", self.row.id, self.label)
    }
}

/// Oldest first.
pub async fn open(db: &mut Db, chat: ChatId) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for row in db.queued_in(chat).await?.into_iter().filter(|row| row.work.is_background()) {
        tasks.push(Task { label: label(db, &row.work).await?, row });
    }
    Ok(tasks)
}

async fn label(db: &mut Db, work: &Work) -> Result<String> {
    let (verb, run) = match work {
        Work::Subagent { label, .. } => return Ok(label.clone()),
        Work::Process(process) => return Ok(text::one_line(&redact(&process.command), 50)),
        Work::Then { run, .. } => ("judging the news", *run),
        work => ("the run", work.run().context("it is not background work")?),
    };
    Ok(match db.job_of_run(run).await? {
        Some(job) => format!("{verb} of job {} ({})", job.id, job.name),
        None => format!("{verb} of a removed job"),
    })
}

/// The task that `origin` means by a number or a label, if they may change it.
pub async fn find(db: &mut Db, origin: &Origin, which: &str) -> Result<Task> {
    let which = &text::one_line(which.trim().trim_matches(['"', '“', '”']), 200);
    let number = which.trim_start_matches('#').parse().ok();
    let (numbered, mut named): (Vec<Task>, Vec<Task>) =
        open(db, origin.chat.id).await?.into_iter().partition(|task| Some(task.row.id) == number);
    named.retain(|task| text::one_line(&task.label, 200).to_lowercase() == which.to_lowercase());
    ensure!(
        named.len() < 2 || !numbered.is_empty(),
        "several are called `{which}`; use a number: {}",
        named.iter().map(Task::title).collect::<Vec<_>>().join(", ")
    );
    let Some(task) = numbered.into_iter().chain(named).next() else {
        let numbers = which.split([' ', ',']).filter(|it| is_a_number(it));
        ensure!(numbers.count() < 2, "`{which}` is several; give one at a time");
        bail!(
            "no subagent {which} is running here, and no such command or run; /tasks lists them. \
             One that has ended reports by itself"
        );
    };
    ensure!(
        origin.is_owner() || task.row.person == origin.person,
        "only they or an owner can change someone else's"
    );
    Ok(task)
}

pub fn is_a_number(word: &str) -> bool {
    word.trim_start_matches('#').parse::<u64>().is_ok()
}

/// A line for each: for how long it has run, what it is doing, and what it has cost.
pub async fn describe(db: &mut Db, chat: ChatId) -> Result<Option<String>> {
    let tasks = open(db, chat).await?;
    let mut lines = Vec::new();
    for task in tasks.iter().take(MOST_LISTED) {
        let row = &task.row;
        let age = time::show_duration(time::now() - row.created_at);
        let title = task.title();
        lines.push(match row.work {
            _ if !row.started => format!("{title}, waiting for {age}"),
            Work::Process(_) => format!("{title}, for {age}: writing to {}", Process::log(row.id)),
            _ => format!("{title}, for {age}: {}{}", activity(db, row).await?, cost(row)),
        });
    }
    if tasks.len() > MOST_LISTED {
        lines.push(format!("… and {} more", tasks.len() - MOST_LISTED));
    }
    Ok((!lines.is_empty()).then(|| lines.join("\n")))
}

/// It is read from the journal, so it is the same on every node.
async fn activity(db: &mut Db, row: &Queued) -> Result<String> {
    let conversation = row.conversation.context("a command is not background work")?;
    let lines = db.entries(conversation, None, None, LAST_ENTRIES).await?;
    let mut open: Vec<Call> = Vec::new();
    let mut last_done = None;
    for line in &lines {
        match &line.entry {
            Entry::Reply(reply) => open.clone_from(&reply.calls),
            Entry::Result { call, .. } => {
                last_done = open.extract_if(.., |it| it.id == *call).next();
            }
            _ => {}
        }
    }
    let is_asking = lines.last().is_some_and(|line| matches!(line.entry, Entry::Asked { .. }));
    let summary = |call: &Call| call.summary(redact);
    Ok(match (open.first(), last_done) {
        (Some(call), _) if is_asking => format!("waiting for an owner to allow {}", summary(call)),
        (Some(call), _) => format!("running {}", summary(call)),
        (None, Some(call)) => format!("thinking, after {}", summary(&call)),
        (None, None) => "thinking".to_owned(),
    })
}

fn cost(row: &Queued) -> String {
    let money = row.cost.map(|cost| format!(", {}", text::dollars(cost))).unwrap_or_default();
    format!(" ({} tokens{money})", row.tokens)
}

/// Returns false if it had ended already.
pub async fn stop(tx: &mut Tx, row: &Queued) -> Result<bool> {
    let was_open = tx.stop(row.id).await?;
    if was_open {
        jobs::cut_short(tx, &row.work).await?;
    }
    Ok(was_open)
}

/// Queues words that a subagent takes in before its next step.
pub async fn tell(tx: &mut Tx, origin: &Origin, subagent: &Queued, words: &str) -> Result<()> {
    let id = subagent.id;
    ensure!(
        matches!(subagent.work, Work::Subagent { .. }),
        "#{id} is no subagent, so it cannot hear"
    );
    ensure!(tx.queued(id).await?.is_some(), "subagent {id} has just ended; its report follows");
    let text = format!(
        "Whoever gave you this task adds: {words}\n\nOnly your last answer reaches them, so give \
         your whole report in it."
    );
    let note = Work::Note { text };
    let new = NewWork::new(&origin.chat, origin.person, &note);
    tx.enqueue_work(NewWork { conversation: subagent.conversation, ..new }).await.map(drop)
}

/// What a subagent has been told, and has not taken in yet.
pub async fn unheard(db: &mut Db, subagent: &Queued) -> Result<Vec<Queued>> {
    let mut open = db.queued_in(subagent.chat).await?;
    open.retain(|row| row.conversation == subagent.conversation && row.id != subagent.id);
    Ok(open)
}
