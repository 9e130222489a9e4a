//! Adding and editing watches.

use std::time::Duration;

use super::{
    Actor, Change, JobError,
    draft::{Caveat, Common, Draft, Timing, draft},
    error::{JobResult, forbid_unless},
    lookup,
};
use crate::{
    access,
    access::{Permission, Requester},
    app::App,
    config::Config,
    domain::{Job, Origin},
    errors::{AtKey, bail, ensure},
    store::Db,
    time,
    time::{DAY, Millis},
    watches,
    watches::{Cost, FirstReport, Reporting, Watch, WatchSpec, Written},
};

/// Where a watch is asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Asked {
    InAChat,
    Elsewhere,
    /// Only to see what it would read, even if that is as before.
    AsATrial,
}

/// Adds a watch, or edits the one that `which` names. If that changes what it reads, this makes its
/// first check.
pub async fn prepare_watch(
    app: &App,
    by: Requester<'_>,
    which: Option<&str>,
    spec: &WatchSpec,
) -> JobResult<Change> {
    let old = lookup::find_to_edit(&app.store, by.origin, which).await?;
    Ok(draft_watch(app, by, old, spec, Asked::InAChat).await?.into())
}

pub(super) async fn draft_watch(
    app: &App,
    by: Requester<'_>,
    old: Option<Job>,
    spec: &WatchSpec,
    asked: Asked,
) -> JobResult<Draft> {
    let old_watch = old.as_ref().map(Watch::of).transpose()?.flatten();
    let actor = if asked == Asked::InAChat { Actor::InChat(by.origin) } else { Actor::Operator };
    let spec = &with_its_parent_found(&mut app.store.read().await?, actor, old.as_ref(), spec)
        .await
        .at_key("depends_on")?;
    let mut watch = spec.resolve(old_watch.as_ref())?;
    check_allowed(&app.config(), by.origin, old.as_ref(), &watch)?;
    check_commands(app, by, &watch, spec).await?;
    if watch.has_own_request() || watch.source.traits().reads_the_host {
        let keys =
            watch.options.listed().into_iter().map(|(key, value)| format!("\n{key}: {value}"));
        by.may_reach_out(|| format!("Watch {}{}", watch.source, keys.collect::<String>()))?;
    }
    watch.has_owner_reach |= by.origin.is_owner() && !by.is_in_doubt();
    let subject = format!("news of {}", watch.source);
    let draft_with = async |interval| {
        let common = common(spec, &watch, old.is_none().then_some(interval));
        let db = &mut app.store.read().await?;
        draft(&app.config(), db, by, old.as_ref(), common, watch.to_action()?, &subject).await
    };
    let mut draft = draft_with(watch.source.traits().interval).await?;
    if let Some(target) = watch.source.traits().target
        && by.origin.is_owner()
        && !watch.has_owner_reach
        && target.is_privileged(&app.config()).await
    {
        by.may_reach_out(|| format!("Watch {} with the owner's access", watch.source))?;
    }
    draft.caveat = caveat(&app.config(), &draft, &watch);
    if asked == Asked::AsATrial || !old_watch.is_some_and(|old| old.reads_like(&watch)) {
        let stays_here = draft.to.is_none() && draft.job.to == draft.job.chat;
        let reporting = match asked {
            Asked::InAChat if stays_here => Reporting::Here,
            Asked::InAChat => Reporting::Elsewhere,
            Asked::Elsewhere | Asked::AsATrial => Reporting::Nowhere,
        };
        let mut check = watches::first_check(app, by.origin, &watch, reporting).await?;
        let was_failing = old.as_ref().is_some_and(|old| old.failures > 0);
        if asked == Asked::Elsewhere && was_failing && !watch.is_pushed() {
            check.leave_the_end_to_a_check();
        }
        if let FirstReport::Seen { number: Some(number), shown, .. } = &check.report
            && let Some(limit) = spec.value.as_ref().filter(|_| !watch.rule.is_relative())
        {
            number.check_limit(limit, shown).at_key("value")?;
        }
        if check.uses_the_browser(&watch) && old.is_none() && spec.every.is_none() {
            draft = draft_with(watches::BROWSER_INTERVAL).await?;
        }
        draft.first_check = Some(check);
    }
    Ok(draft)
}

pub(super) fn check_allowed(
    config: &Config,
    origin: &Origin,
    old: Option<&Job>,
    watch: &Watch,
) -> JobResult<()> {
    let least = config.schedule.min_interval.0;
    ensure!(
        watch.options.repeat.is_none_or(|repeat| repeat.0 >= least),
        at "repeat",
        "`repeat` is more often than schedule.min_interval allows; write repeat={} or longer",
        time::show_duration(least)
    );
    let is_maker = old.is_none_or(|old| origin.has_made(old));
    forbid_unless(
        !watch.needs_an_owner() || (origin.is_owner() && is_maker),
        "only an owner can run a command, read a disk or set method, headers, body or steps, and \
         only in their own watch",
    )
}

/// `usual` is its interval if the spec names none.
pub(super) fn common<'a>(spec: &'a WatchSpec, watch: &Watch, usual: Option<Millis>) -> Common<'a> {
    let timing = if watch.is_pushed() { Timing::Period } else { Timing::Every };
    Common {
        name: spec.name.as_deref(),
        to: spec.to.as_deref(),
        mention: spec.mention.as_ref(),
        until: spec.until.as_deref(),
        timezone: spec.timezone.as_deref(),
        timing: spec.every.as_deref().map(timing).or(usual.map(Timing::Interval)),
        written_at: None,
    }
}

pub(super) fn caveat(config: &Config, draft: &Draft, watch: &Watch) -> Option<Caveat> {
    let limit = config.search.daily_searches;
    let runs = draft.job.runs_after(draft.asked_at).take(limit as usize + 1);
    let is_too_often = watch.source.traits().cost == Cost::Quota
        && runs.filter(|run| *run <= draft.asked_at + DAY).count() > limit as usize;
    is_too_often.then_some(Caveat::TooManySearches(limit))
}

/// The spec, with the id of the watch that its `depends_on` names.
pub(super) async fn with_its_parent_found(
    db: &mut Db,
    actor: Actor<'_>,
    child: Option<&Job>,
    spec: &WatchSpec,
) -> JobResult<WatchSpec> {
    let mut spec = spec.clone();
    let Some(which) = spec.options.depends_on.as_ref().and_then(Written::text) else {
        return Ok(spec);
    };
    let parent = match lookup::find(db, actor, which).await {
        Err(JobError::NotFound(_)) => {
            bail!(
                "depends_on: there is no job `{which}` here; give an id from /jobs, as in depends_on=3"
            )
        }
        parent => parent?,
    };
    ensure!(
        Watch::of(&parent)?.is_some_and(|watch| watch.rule.is_about_outages()),
        "depends_on: job {} does not tell when something goes down; name a watch with when down",
        parent.id
    );
    if let Some(child) = child {
        let behind = db.dependents(child.id).await?;
        ensure!(
            parent.id != child.id && behind.iter().all(|(id, _)| *id != parent.id),
            "depends_on: job {} would then depend on itself; name what it is behind, such as a router",
            child.id
        );
    }
    spec.options.depends_on = Some(Written::new(parent.id.to_string()));
    Ok(spec)
}

async fn check_commands(
    app: &App,
    by: Requester<'_>,
    watch: &Watch,
    spec: &WatchSpec,
) -> JobResult<()> {
    let commands = watch.commands();
    if commands.is_empty() {
        return Ok(());
    }
    let on_host = watch.options.host == Some(true);
    let shell = access::shell(app, by.origin, on_host, Duration::ZERO).await?;
    // One answer covers the whole request, so the question says all that it does.
    let to = spec.to.as_ref().map(|to| format!(", and reports to {to}")).unwrap_or_default();
    let aside = format!("\n\nThe watch is on {}{to}.", watch.source);
    let question =
        by.question_about(&app.store, &shell, &commands, Permission::Standing, &aside).await?;
    question.map_or(Ok(()), |question| Err(question.into()))
}
