//! From what someone asked for to a valid watch that has had its first check.

use anyhow::{Result, ensure};

use super::{Change, Common, Timing, draft};
use crate::{
    app::App,
    domain::{Job, Origin},
    time,
    time::{MINUTE, Schedule},
    watches::{Reporting, Watch, WatchSpec},
};

/// `is_vouched` says that an owner stands behind the address as it is now.
pub async fn draft_watch(
    app: &App,
    origin: &Origin,
    old: Option<Job>,
    spec: &WatchSpec,
    is_vouched: bool,
) -> Result<Change> {
    let before = old.as_ref().map(Watch::of).transpose()?.flatten();
    let mut watch = spec.resolve(before.as_ref())?;
    watch.has_owner_reach |= is_vouched && origin.is_owner();
    if !watch.commands().is_empty() {
        let is_maker = old.as_ref().is_none_or(|old| old.person == origin.person);
        ensure!(origin.is_owner() && is_maker, "only an owner's own watch can run a command");
    }
    let usual = Schedule::Every { length: 5 * MINUTE, from: time::now() };
    let timing =
        spec.every.as_deref().map(Timing::Every).or(old.is_none().then_some(Timing::Known(usual)));
    let stays_here = spec.to.is_none() && old.as_ref().is_none_or(|old| old.to == old.chat);
    let reporting = if stays_here { Reporting::SameChat } else { Reporting::OtherChat };
    let common = Common {
        name: spec.name.as_deref(),
        to: spec.to.as_deref(),
        until: spec.until.as_deref(),
        timezone: None,
    };
    let mut change = draft(app, origin, old, common, timing, watch.to_action()?).await?;
    if let Change::Save { first, .. } = &mut change
        && !before.is_some_and(|it| it.reads_like(&watch))
    {
        *first = Some(Box::new(crate::watches::first_check(app, origin, &watch, reporting).await?));
    }
    Ok(change)
}
