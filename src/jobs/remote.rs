//! Changes that come over HTTP. They are an owner's, except that a leaked token is to be neither a
//! shell nor a key.

use serde_json::Value;

use super::{
    Actor, Change, Definition, JobError, JobView, Keys, Kind,
    draft::Draft,
    error::JobResult,
    keys::{self, Spec},
    lookup, operator, prepare_schedule,
    watch::{Asked, draft_watch},
};
use crate::{
    access,
    access::{Consent, Requester},
    app::App,
    domain::{Origin, Person, Role},
    errors::bail,
    time::{Millis, Zone},
    watches::{Blanking, FirstReport, RuleName, SECRET, Watch, WatchSpec},
};

/// Each runs a command or the model.
pub const WITHHELD: [&str; 5] = ["command", "fix", "host", "task", "then"];
/// If one of a group is changed, the others that are given count too.
const GROUPS: [&[&str]; 2] = [&["when", "value"], &["at", "every", "cron"]];
/// A job has one of each group, so giving one clears the others.
const CHOICES: [&[&str]; 3] = [&["url", "command", "search"], GROUPS[1], &["say", "task"]];

/// A new job, or changes to one. A key that is null or empty is cleared, and one that is as the job
/// shows it changes nothing.
pub struct Request<'a> {
    pub subject: Subject<'a>,
    pub keys: Keys,
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    New(Kind),
    Stored(&'a JobView),
}

/// What a job that is not stored would do.
pub struct Trial {
    pub first: Option<(FirstReport, Watch)>,
    pub runs: Vec<Millis>,
    pub zone: Zone,
}

impl Request<'_> {
    /// If it changes what a watch reads, this makes the first check.
    pub async fn prepare(self, app: &App) -> JobResult<Change> {
        self.checked(app, Asked::Elsewhere).await
    }

    /// Stores no job.
    pub async fn try_out(self, app: &App) -> JobResult<Trial> {
        let Some(Draft { job, asked_at, first_check, .. }) =
            self.checked(app, Asked::AsATrial).await?.into_draft()
        else {
            bail!("there is nothing to try");
        };
        let first = first_check.map(|it| it.report).zip(Watch::of(&job)?);
        Ok(Trial { first, runs: job.runs_after(asked_at).take(3).collect(), zone: job.zone })
    }

    async fn checked(self, app: &App, asked: Asked) -> JobResult<Change> {
        let (kind, old) = match self.subject {
            Subject::New(kind) => (kind, None),
            Subject::Stored(view) => (Kind::of(&view.job), Some(view)),
        };
        old.map(|old| lookup::check_readable(&old.job)).transpose()?;
        let mut keys = changes(kind, old, self.keys)?;
        let origin = match old {
            Some(old) => editor(app, old).await?,
            None => maker(app, &mut keys).await?,
        };
        let reuses_headers = restore_headers(old, &mut keys);
        let by = Requester { origin: &origin, consent: Consent::Typed };
        match kind.spec(keys, &["kind", "state"])? {
            Spec::Watch(spec) => {
                check_secrets_stay(old.and_then(JobView::watch), &spec, reuses_headers, asked)?;
                let old = old.map(|old| old.job.clone());
                Ok(Box::pin(draft_watch(app, by, old, &spec, asked)).await?.into())
            }
            Spec::Schedule(spec) => {
                let id = old.map(|old| old.job.id.to_string());
                prepare_schedule(app, by, id.as_deref(), &spec).await
            }
        }
    }
}

/// The keys of a spec that does what `given` asks.
fn changes(kind: Kind, old: Option<&JobView>, given: Keys) -> JobResult<Keys> {
    let shown = old.map(|old| keys::written(old, &mut Blanking)).unwrap_or_default();
    let plain = |value: &Value| keys::as_text(value).replace("\r\n", "\n").trim().to_owned();
    let before = |key: &str| shown.iter().find(|it| it.0 == key).map(|it| plain(&it.1));
    let is_set = |key: &&str| given.get(*key).is_some_and(|value| !plain(value).is_empty());
    let differs =
        |key: &&str| given.get(*key).is_some_and(|it| plain(it) != before(key).unwrap_or_default());
    for (key, rivals) in [("command", CHOICES[0]), ("task", CHOICES[2])] {
        let is_kept = before(key).is_some() && !differs(&key);
        if let Some(rival) = rivals.iter().find(|it| is_kept && **it != key && is_set(it)) {
            bail!(at rival, "`{rival}` would replace its `{key}`, which cannot be put back over HTTP; add another job");
        }
    }
    let mut changes = Keys::new();
    for (key, value) in &given {
        let key = key.as_str();
        let is_known = kind.has(key);
        let with_others = GROUPS.iter().any(|all| all.contains(&key) && all.iter().any(differs));
        let is_replaced = CHOICES.iter().any(|all| all.contains(&key) && all.iter().any(is_set));
        if !is_known || (is_set(&key) && (differs(&key) || with_others)) {
            let clears = ["none", "false"].contains(&&*plain(value).to_lowercase());
            let may_clear = clears && ["fix", "host", "then"].contains(&key);
            if let Some(key) = WITHHELD.into_iter().find(|it| *it == key && !may_clear) {
                let why = format!(
                    "`{key}` runs a command or the model, so it cannot be set over HTTP; set it in \
                     a chat, or with `lapwing jobs apply`"
                );
                return Err(JobError::Withheld { key, why });
            }
            changes.insert(key.to_owned(), value.clone());
        } else if differs(&key) && !is_replaced {
            let rule = given.get("when").map(plain).or(before("when"));
            changes.extend(cleared(kind, key, rule, differs(&"when"))?);
        }
    }
    Ok(changes)
}

/// What a spec says to clear `key`. `rule` is the name of the one that the watch is to have.
fn cleared(
    kind: Kind,
    key: &str,
    rule: Option<String>,
    is_a_new_rule: bool,
) -> JobResult<Option<(String, Value)>> {
    let takes_any = rule.is_some_and(|rule| rule.parse().is_ok_and(RuleName::takes_any));
    let word = match key {
        "value" if is_a_new_rule => return Ok(None),
        "value" if takes_any => "any",
        "name" => "",
        "url" | "command" | "search" | "at" | "every" | "cron" | "when" | "value" | "to"
        | "task" => {
            bail!(at key, "`{key}` cannot be cleared; give it another value")
        }
        "say" if kind == Kind::Schedule => bail!(at key, "a reminder needs its text, in `say`"),
        _ => "none",
    };
    Ok(Some((key.to_owned(), word.into())))
}

/// Gives each header that is sent back as it was shown its stored value. Returns whether there was one.
fn restore_headers(old: Option<&JobView>, keys: &mut Keys) -> bool {
    let stored = old.and_then(|old| Definition::of(old).keys.remove("headers"));
    let Some((stored, given)) = stored.zip(keys.get_mut("headers")) else { return false };
    let restore = |line: &str| {
        let (name, _) = line.split_once(':').filter(|(_, value)| value.trim() == SECRET)?;
        Some(format!("{name}: {}", stored.get(name.trim().to_lowercase())?.as_str()?))
    };
    let text = keys::as_text(given);
    let has_one = text.lines().any(|line| restore(line).is_some());
    if has_one {
        let lines = text.lines().map(|line| restore(line).unwrap_or(line.to_owned()));
        *given = lines.collect::<Vec<_>>().join("\n").into();
    }
    has_one
}

fn check_secrets_stay(
    old: Option<&Watch>,
    spec: &WatchSpec,
    reuses_headers: bool,
    asked: Asked,
) -> JobResult<()> {
    let Some(old) = old else { return Ok(()) };
    // Trying it would run its command at a caller's wish, and show what that printed.
    if asked == Asked::AsATrial && spec.url.is_none() && old.source.traits().command.is_some() {
        let why = "a command is not tried over HTTP; use Run now".to_owned();
        return Err(JobError::Withheld { key: "command", why });
    }
    let (kept, given) = (&old.options, &spec.options);
    let secrets = [
        ("headers", reuses_headers || (kept.headers.is_some() && given.headers.is_none())),
        ("steps", kept.steps.is_some() && given.steps.is_none()),
        ("body", kept.body.is_some() && given.body.is_none()),
    ];
    match secrets.into_iter().find(|(_, is_kept)| *is_kept) {
        Some((key, _)) if spec.moves(old)? => {
            let why = format!(
                "its `{key}` may hold secrets for the old host, so it cannot be pointed at another; \
                 clear `{key}` too, or give it anew"
            );
            Err(JobError::Withheld { key: "url", why })
        }
        _ => Ok(()),
    }
}

/// Puts the address of the chat that the new job delivers to into `keys`.
async fn maker(app: &App, keys: &mut Keys) -> JobResult<Origin> {
    let config = app.config();
    let mut tx = app.store.write().await?;
    let named = keys.get("to").map(keys::as_text);
    let to = operator::audience(&config, &mut tx, named.as_deref()).await?;
    let home = operator::home(&config, &mut tx, &to).await?;
    let origin = operator::origin(&mut tx, &home).await?;
    tx.commit().await?;
    keys.insert("to".to_owned(), to.address.to_string().into());
    Ok(origin)
}

/// The job's maker if that is an owner. A member's job is edited as any owner could edit it.
async fn editor(app: &App, old: &JobView) -> JobResult<Origin> {
    let db = &mut app.store.read().await?;
    let job = lookup::find(db, Actor::Operator, &old.job.id.to_string()).await?;
    let maker = access::origin(&app.config(), db, job.chat, job.person).await?;
    Ok(match maker.filter(Origin::is_owner) {
        Some(maker) => maker,
        None => {
            let chat = db.chat(job.chat).await?;
            Origin { chat, person: Person::Terminal, role: Role::Owner, own_zone: None }
        }
    })
}
