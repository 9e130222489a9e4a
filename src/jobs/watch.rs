//! Adding and editing watches.

use std::time::Duration;

use super::{
    Actor, Change, JobError,
    draft::{Caveat, Common, Timing, draft},
    error::{JobResult, forbid_unless},
    lookup,
};
use crate::{
    access,
    access::{Permission, Requester},
    app::App,
    domain::Job,
    errors::{bail, ensure},
    time,
    time::{DAY, Schedule, When},
    watches,
    watches::{Cost, FirstReport, Reporting, Watch, WatchSpec, Written},
};

/// Adds a watch, or edits the one that `which` names. If that changes what it reads, this makes its
/// first check.
pub async fn prepare_watch(
    app: &App,
    by: Requester<'_>,
    which: Option<&str>,
    spec: &WatchSpec,
) -> JobResult<Change> {
    let old = lookup::find_to_edit(&app.store, by.origin, which).await?;
    let old_watch = old.as_ref().map(Watch::of).transpose()?.flatten();
    let spec = &with_its_parent_found(app, by, old.as_ref(), spec).await?;
    let mut watch = spec.resolve(old_watch.as_ref())?;
    let least = app.config().schedule.min_interval.0;
    ensure!(
        watch.options.repeat.is_none_or(|repeat| repeat.0 >= least),
        "`repeat` is more often than schedule.min_interval allows; write repeat={} or longer",
        time::show_duration(least)
    );
    let is_maker = old.as_ref().is_none_or(|old| old.person == by.origin.person);
    forbid_unless(
        !watch.needs_an_owner() || (by.origin.is_owner() && is_maker),
        "only an owner can run a command, read a disk or set method, headers, body or steps, and \
         only in their own watch",
    )?;
    check_commands(app, by, &watch, spec).await?;
    if watch.has_own_request() || watch.source.traits().reads_the_host {
        let keys =
            watch.options.listed().into_iter().map(|(key, value)| format!("\n{key}: {value}"));
        by.may_reach_out(|| format!("Watch {}{}", watch.source, keys.collect::<String>()))?;
    }
    watch.has_owner_reach |= by.origin.is_owner() && !by.is_in_doubt();
    let usual = |length| {
        Timing::Known(When { schedule: Schedule::Every { length, from: time::now() }, until: None })
    };
    let timing = if watch.is_pushed() { Timing::Period } else { Timing::Every };
    let common = |interval| Common {
        name: spec.name.as_deref(),
        to: spec.to.as_deref(),
        mention: spec.mention.as_ref(),
        until: spec.until.as_deref(),
        timezone: None,
        timing: spec.every.as_deref().map(timing).or(old.is_none().then(|| usual(interval))),
    };
    let subject = format!("news of {}", watch.source);
    let draft_with = async |interval| {
        draft(app, by, old.as_ref(), common(interval), watch.to_action()?, &subject).await
    };
    let mut draft = draft_with(watch.source.traits().interval).await?;
    if let Some(target) = watch.source.traits().target
        && by.origin.is_owner()
        && !watch.has_owner_reach
        && target.is_privileged(&app.config()).await
    {
        by.may_reach_out(|| format!("Watch {} with the owner's access", watch.source))?;
    }
    if watch.source.traits().cost == Cost::Quota {
        let limit = app.config().search.daily_searches;
        let runs = draft.job.runs_after(draft.asked_at).take(limit as usize + 1);
        if runs.filter(|run| *run <= draft.asked_at + DAY).count() > limit as usize {
            draft.caveat = Some(Caveat::TooManySearches(limit));
        }
    }
    if !old_watch.is_some_and(|old| old.reads_like(&watch)) {
        let stays_here = draft.to.is_none() && draft.job.to == draft.job.chat;
        let reporting = if stays_here { Reporting::SameChat } else { Reporting::OtherChat };
        let check = watches::first_check(app, by.origin, &watch, reporting).await?;
        if let FirstReport::Seen { number: Some(number), shown, .. } = &check.report
            && let Some(limit) = spec.value.as_ref().filter(|_| !watch.rule.is_relative())
        {
            number.check_limit(limit, shown)?;
        }
        if check.uses_the_browser(&watch) && old.is_none() && spec.every.is_none() {
            draft = draft_with(watches::BROWSER_INTERVAL).await?;
        }
        draft.first_check = Some(check);
    }
    Ok(draft.into())
}

/// The spec, with the id of the watch that its `depends_on` names.
async fn with_its_parent_found(
    app: &App,
    by: Requester<'_>,
    child: Option<&Job>,
    spec: &WatchSpec,
) -> JobResult<WatchSpec> {
    let mut spec = spec.clone();
    let Some(which) = spec.options.depends_on.as_ref().and_then(Written::text) else {
        return Ok(spec);
    };
    let mut db = app.store.read().await?;
    let parent = match lookup::find(&mut db, Actor::InChat(by.origin), which).await {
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
