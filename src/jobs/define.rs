//! Making a job what a whole definition says, with nothing fetched and inside one transaction.

use anyhow::Context;
use chrono::NaiveDateTime;
use serde_json::Value;

use super::{
    Actor, JobError, JobView, Keys, Kind, Outcome,
    change::save,
    draft::{Caveat, Common, draft},
    error::JobResult,
    keys::{self, Spec, TIMING},
    operator,
    verbs::{Deed, act},
    watch,
};
use crate::{
    access,
    access::{Consent, Requester},
    config::Config,
    domain::{Address, Job, JobId, JobState, JobVerb, Origin, Person, Place},
    errors::{AtKey, bail, ensure},
    store::Tx,
    time,
    time::Millis,
    watches,
    watches::{FirstCheck, Verbatim, Watch, Written},
};

/// The keys that a file has beside those of a spec.
pub const OWN_KEYS: [&str; 5] = ["id", "state", "maker", "made_in", "reach"];

/// All that there is to say about a job. A key that it lacks has its default.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub kind: Kind,
    pub keys: Keys,
    /// The id that it had when it was exported.
    pub id: Option<JobId>,
    /// `None` leaves a stored job as it is.
    pub is_paused: Option<bool>,
    /// Whom it acts for, if not the operator.
    pub maker: Option<Person>,
    pub made_in: Option<Address>,
    /// Its requests go only where a member's can.
    pub is_public: bool,
}

pub struct Defined {
    /// `None` if it is new and its last run has passed, so that it was not added.
    pub view: Option<JobView>,
    pub caveat: Option<Caveat>,
}

impl Definition {
    pub fn new(kind: Kind, keys: Keys) -> Self {
        Self { kind, keys, id: None, is_paused: None, maker: None, made_in: None, is_public: false }
    }

    /// With its secrets.
    pub fn of(view: &JobView) -> Self {
        let job = &view.job;
        let keys = keys::written(view, &mut Verbatim).into_iter();
        Self {
            kind: Kind::of(job),
            keys: keys.map(|(key, value)| (key.to_owned(), value)).collect(),
            id: Some(job.id),
            // A pause that ends by itself is no part of what a job is.
            is_paused: (job.state == JobState::Paused && job.resume_at.is_none()).then_some(true),
            maker: Some(job.person).filter(|maker| *maker != Person::Terminal),
            made_in: Some(view.home).filter(|home| *home != view.to),
            is_public: view.watch().is_some_and(|watch| !watch.has_owner_reach),
        }
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.keys.get(key).map(keys::as_text).filter(|text| !text.trim().is_empty())
    }

    /// What it is called, or else what it watches or says.
    pub fn label(&self) -> String {
        let keys = ["name", "url", "command", "search", "say", "task"];
        let label = keys.into_iter().find_map(|key| self.text(key)).unwrap_or_default();
        crate::text::one_line(&label, usize::MAX)
    }

    pub fn timing(&self) -> Value {
        TIMING.map(|key| self.text(key)).into_iter().collect()
    }

    fn is_like(&self, other: &Self) -> bool {
        *self == Self { id: self.id, is_paused: self.is_paused, ..other.clone() }
    }

    /// Whether it was exported with a last moment, and that is now over.
    fn has_passed(&self, config: &Config) -> bool {
        let zone = self.text("timezone").and_then(|name| name.parse().ok());
        let now = time::local(time::now(), zone.unwrap_or(config.zone())).naive_local();
        let last = self.text("until").or(self.text("at").filter(|_| self.text("every").is_none()));
        let read = |text: &str, format| NaiveDateTime::parse_from_str(text, format).ok();
        let last =
            last.and_then(|it| read(&it, "%Y-%m-%d %H:%M").or(read(&it, "%Y-%m-%d %H:%M:%S")));
        self.id.is_some() && last.is_some_and(|last| last <= now)
    }
}

/// Adds a job, or replaces `old`. `written_at` is when its timing was first read, if not now.
pub async fn define(
    config: &Config,
    tx: &mut Tx,
    definition: &Definition,
    old: Option<&JobView>,
    written_at: Option<Millis>,
) -> JobResult<Defined> {
    let mut defined = match old {
        Some(old) if definition.is_like(&Definition::of(old)) => {
            Defined { view: Some(old.clone()), caveat: None }
        }
        None if definition.has_passed(config) => Defined { view: None, caveat: None },
        _ => Box::pin(redefine(config, tx, definition, old, written_at)).await?,
    };
    if let Some((view, is_paused)) = defined.view.as_mut().zip(definition.is_paused) {
        let is_other = Definition::of(view).is_paused.is_some() != is_paused;
        if is_other && view.job.state != JobState::Done {
            let verb = if is_paused { JobVerb::Pause } else { JobVerb::Resume };
            act(tx, Deed { verb, end: None }, &mut view.job).await?;
        }
    }
    Ok(defined)
}

async fn redefine(
    config: &Config,
    tx: &mut Tx,
    definition: &Definition,
    old: Option<&JobView>,
    written_at: Option<Millis>,
) -> JobResult<Defined> {
    let spec = definition.kind.spec(definition.keys.clone(), &OWN_KEYS)?;
    let to = operator::audience(config, tx, definition.text("to").as_deref()).await?;
    let origin = maker(config, tx, definition, &to).await?;
    let job = old.map(|old| Job { person: origin.person, ..old.job.clone() });
    let job = job.as_ref();
    let earlier = old.and_then(JobView::watch);
    let with_parent;
    let (common, action, watch) = match &spec {
        Spec::Schedule(spec) => {
            ensure!(!definition.is_public, at "reach", "only a watch has a `reach`; leave it out");
            (spec.common()?, spec.action(None)?, None)
        }
        Spec::Watch(spec) => {
            let found = watch::with_its_parent_found(tx, Actor::Operator, job, spec).await;
            with_parent = found.at_key("depends_on")?;
            let mut watch = with_parent.resolve_whole(earlier)?;
            watch.has_owner_reach = !definition.is_public;
            watch::check_allowed(config, &origin, job, &watch)?;
            let common = watch::common(&with_parent, &watch, Some(usual_interval(&watch)));
            (common, watch.to_action()?, Some(watch))
        }
    };
    let (address, nobody) = (to.address.to_string(), Written::new("none"));
    let mut common = Common {
        name: common.name.or(Some("")),
        to: Some(&address),
        mention: common.mention.or(Some(&nobody)),
        written_at,
        ..common
    };
    if old.is_some_and(|old| Definition::of(old).timing() == definition.timing()) {
        // It is stored more exactly than it can be written.
        common = Common { timing: None, until: None, timezone: None, ..common };
    } else {
        ensure!(common.timing.is_some(), at "every", "say when, with one of at, every and cron");
        common.until = common.until.or(Some("none"));
        common.timezone =
            common.timezone.or(job.is_some_and(keys::follows_a_zone).then_some("none"));
    }
    let by = Requester { origin: &origin, consent: Consent::Typed };
    let mut draft = draft(config, tx, by, job, common, action, "").await?;
    let has_no_runs = draft.job.runs_after(draft.asked_at).next().is_none();
    if old.is_none() && has_no_runs {
        return Ok(Defined { view: None, caveat: None });
    }
    let caveat = watch.as_ref().and_then(|watch| watch::caveat(config, &draft, watch));
    if let Some(watch) = watch.filter(|watch| !earlier.is_some_and(|it| goes_on(it, watch))) {
        draft.first_check = Some(FirstCheck::deferred(config, &watch)?);
    }
    let outcome: Outcome = save(tx, draft).await?;
    Ok(Defined { view: outcome.view().cloned(), caveat })
}

/// Whether `watch` compares its next reading with the last of `earlier`. It does if only the headers
/// differ, so that a new token does not swallow the news since the last check.
pub fn goes_on(earlier: &Watch, watch: &Watch) -> bool {
    let mut earlier = earlier.clone();
    earlier.options.headers.clone_from(&watch.options.headers);
    earlier.reads_like(watch)
}

fn usual_interval(watch: &Watch) -> Millis {
    if watch.options.needs_the_browser() {
        watches::BROWSER_INTERVAL
    } else {
        watch.source.traits().interval
    }
}

async fn maker(
    config: &Config,
    tx: &mut Tx,
    definition: &Definition,
    to: &Place,
) -> JobResult<Origin> {
    let home = match (definition.made_in, definition.maker) {
        (Some(home), _) => {
            let found = access::chat_called(config, tx, &home.to_string()).await;
            found.map_err(JobError::from).at_key("made_in")?
        }
        (None, Some(_)) => to.clone(),
        (None, None) => operator::home(config, tx, to).await?,
    };
    let operator = operator::origin(tx, &home).await?;
    let Some(person) = definition.maker else { return Ok(operator) };
    match access::origin(config, tx, operator.chat.id, person).await? {
        Some(origin) => Ok(origin),
        // Its maker's role is looked up at each run, so it cannot run until they have one.
        None if definition.is_paused == Some(true) => Ok(Origin { person, ..operator }),
        None => bail!(
            at "maker",
            "{person} is not admitted in {}, so their job could not run; admit them, take out \
             `maker` to make it yours, or write state = \"paused\"",
            home.address
        ),
    }
}

/// The places of the definitions, each after that of the one that it depends on, which comes with
/// it.
pub fn parents_first(all: &[&Definition]) -> Vec<(usize, JobResult<Option<usize>>)> {
    let watches = || all.iter().enumerate().filter(|(_, it)| it.kind == Kind::Watch);
    let labels: Vec<String> = all.iter().map(|it| it.label().to_lowercase()).collect();
    let parent_of = |child: &&Definition| -> JobResult<Option<usize>> {
        let Some(which) = child.text("depends_on") else { return Ok(None) };
        let id = which.trim().trim_start_matches('#').parse().ok();
        let name = which.trim().to_lowercase();
        let fits = |(at, it): &(usize, &&Definition)| {
            id.map_or(labels[*at] == name, |id| it.id == Some(id))
        };
        let mut fitting = watches().filter(fits).map(|(at, _)| at);
        let first = fitting.next();
        ensure!(
            fitting.next().is_none(),
            at "depends_on",
            "several watches are called `{which}`; rename one"
        );
        Ok(first)
    };
    let parents: Vec<_> = all.iter().map(parent_of).collect();
    let above = |at: &usize| *parents[*at].as_ref().ok()?;
    let chain = |at| std::iter::successors(Some(at), above).take(all.len() + 1);
    let depths: Vec<usize> = (0..all.len()).map(|at| chain(at).count()).collect();
    let earliest: Vec<_> = (0..all.len()).map(|at| chain(at).max()).collect();
    let mut ordered: Vec<_> = parents.into_iter().enumerate().collect();
    for (_, parent) in ordered.iter_mut().filter(|(at, _)| depths[*at] > all.len()) {
        let circle = None.context("what it depends on goes round in a circle; take one out");
        *parent = circle.at_key("depends_on").map_err(JobError::from);
    }
    ordered.sort_by_key(|(at, _)| (earliest[*at], depths[*at]));
    ordered
}
