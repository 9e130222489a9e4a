//! What may follow the words that someone has typed so far.

use anyhow::Result;

use super::jobs::VERBS;
use crate::{app::App, domain::Origin, jobs, jobs::Actor, text, time::Zone};

/// The commands that have choices.
pub const COMPLETED: [&str; 4] = ["jobs", "uptime", "model", "timezone"];
/// Discord's limits.
const MOST: usize = 25;
const LONGEST: usize = 100;

pub struct Choice {
    pub label: String,
    /// All that follows the command's name, once it is picked.
    pub value: String,
}

impl Choice {
    fn of(value: String) -> Self {
        Self { label: value.clone(), value }
    }
}

/// `origin` is `None` in a chat that has no history yet, and so no jobs.
pub async fn choices(
    app: &App,
    origin: Option<&Origin>,
    name: &str,
    typed: &str,
) -> Result<Vec<Choice>> {
    let typed = typed.trim_start();
    let (first, rest) = typed.split_once(' ').unwrap_or((typed, ""));
    let mut choices = match name {
        "model" => {
            let config = app.config();
            fitting(config.models.iter().map(|model| model.name.as_str()), "", typed)
        }
        "timezone" if first.eq_ignore_ascii_case("me") => zones("me ", rest),
        "timezone" => zones("", typed),
        "jobs" if VERBS.contains(&&*first.to_lowercase()) => {
            jobs(app, origin, &format!("{first} "), rest).await?
        }
        "jobs" => {
            let mut verbs = fitting(VERBS.into_iter(), "", typed);
            verbs.extend(jobs(app, origin, "explain ", typed).await?);
            verbs
        }
        "uptime" => jobs(app, origin, "", typed).await?,
        _ => Vec::new(),
    };
    choices.retain(|choice| choice.value.chars().count() <= LONGEST);
    choices.truncate(MOST);
    Ok(choices)
}

fn zones(before: &str, typed: &str) -> Vec<Choice> {
    let mut names: Vec<&str> = Zone::all_names().collect();
    names.sort_by_key(|name| (!name.contains('/'), *name));
    fitting(names.into_iter(), before, &typed.trim().replace(' ', "_"))
}

fn fitting<'a>(names: impl Iterator<Item = &'a str>, before: &str, typed: &str) -> Vec<Choice> {
    let typed = typed.trim().to_lowercase();
    let names = names.filter(|name| name.to_lowercase().contains(&typed));
    names.take(MOST).map(|name| Choice::of(format!("{before}{name}"))).collect()
}

async fn jobs(
    app: &App,
    origin: Option<&Origin>,
    before: &str,
    typed: &str,
) -> Result<Vec<Choice>> {
    let Some(origin) = origin else { return Ok(Vec::new()) };
    let typed = typed.trim().trim_start_matches('#').to_lowercase();
    let all = jobs::all(&mut app.store.read().await?, Actor::InChat(origin)).await?;
    let fitting = all.into_iter().filter(|job| {
        job.id.to_string().starts_with(&typed) || job.name.to_lowercase().contains(&typed)
    });
    Ok(fitting
        .map(|job| Choice {
            label: text::one_line(&format!("{before}{} – {}", job.id, job.name), LONGEST),
            value: format!("{before}{}", job.id),
        })
        .collect())
}
