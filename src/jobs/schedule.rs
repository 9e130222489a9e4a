//! Adding and editing reminders and tasks.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Change,
    draft::{Common, Timing, draft},
    error::JobResult,
    lookup,
};
use crate::{
    access::Requester,
    app::App,
    domain::{Action, Job},
    errors::bail,
    time::When,
    watches::Written,
};

// The model reads the comments on these fields. In an edit, what is left out stays as it was.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct ScheduleSpec {
    /// Short label
    pub name: Option<String>,
    /// Only to deliver to another chat
    pub to: Option<String>,
    /// Role or person to ping in a group
    pub mention: Option<Written<String>>,
    /// When repeating, or a pause, ends
    pub until: Option<String>,
    /// Only if it happens once: "in 45m", "18:30", "tomorrow 9am" or ISO
    pub at: Option<String>,
    /// Only if it repeats: "2h", "day 8:00", "mon, thu 18:00"
    pub every: Option<String>,
    /// Five fields, if every cannot say it
    pub cron: Option<String>,
    /// IANA name; default the chat's
    pub timezone: Option<String>,
    /// For a plain reminder: what to remind them of
    pub say: Option<String>,
    /// In place of say: work for you to do then, with any condition for reporting
    pub task: Option<String>,
}

impl ScheduleSpec {
    pub(super) fn common(&self) -> Result<Common<'_>> {
        let timing = match (self.at.as_deref(), self.every.as_deref(), self.cron.as_deref()) {
            (None, None, None) => None,
            (Some(at), None, None) => Some(Timing::At(at)),
            (None, Some(every), None) => Some(Timing::Every(every)),
            (Some(at), Some(every), None) => Some(Timing::EveryFrom(every, at)),
            (None, None, Some(line)) => Some(Timing::Cron(line)),
            (.., Some(_)) => {
                bail!(at "cron", "cron says all of the timing; leave out at and every")
            }
        };
        Ok(Common {
            name: self.name.as_deref(),
            to: self.to.as_deref(),
            mention: self.mention.as_ref(),
            until: self.until.as_deref(),
            timezone: self.timezone.as_deref(),
            timing,
            written_at: None,
        })
    }

    pub(super) fn action(&self, old: Option<&Job>) -> Result<Action> {
        let written = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        Ok(match (written(&self.say), written(&self.task), old) {
            (Some(text), None, _) => Action::Say(text),
            (None, Some(text), _) => Action::Task(text),
            (None, None, Some(old)) => old.action.clone(),
            _ => {
                bail!(at "say", "give one of say (a fixed text) and task (instructions for the model)")
            }
        })
    }
}

/// Adds a job, or edits the one that `which` names.
pub async fn prepare_schedule(
    app: &App,
    by: Requester<'_>,
    which: Option<&str>,
    spec: &ScheduleSpec,
) -> JobResult<Change> {
    let old = lookup::find_to_edit(&app.store, by.origin, which).await?;
    let common = spec.common()?;
    let action = spec.action(old.as_ref())?;
    let subject = match &action {
        Action::Say(text) | Action::Task(text) => text.clone(),
        // `draft` refuses to edit a watch as a schedule.
        Action::Watch(_) | Action::Unreadable(_) => String::new(),
    };
    let db = &mut app.store.read().await?;
    Ok(draft(&app.config(), db, by, old.as_ref(), common, action, &subject).await?.into())
}

/// For a reminder whose time has been read already.
pub async fn prepare_reminder(
    app: &App,
    by: Requester<'_>,
    when: When,
    text: &str,
) -> JobResult<Change> {
    let common =
        Common { name: Some(text), timing: Some(Timing::Known(when)), ..Common::default() };
    let action = Action::Say(format!("⏰ {text}"));
    let db = &mut app.store.read().await?;
    Ok(draft(&app.config(), db, by, None, common, action, text).await?.into())
}
