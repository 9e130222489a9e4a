//! What applying a file has done, or would do.

use serde_json::Value;

use super::{own_name, terms};
use crate::{
    config::Config,
    domain::JobState,
    jobs::{Applied, Definition, Effect, JobView, define::goes_on, draft::Caveat, keys},
    text,
    watches::{Pen, SECRET},
};

/// What is printed may end in a build's log.
struct Discreet;

impl Pen for Discreet {
    fn secret(&mut self, _: &str, _: &str) -> String {
        SECRET.to_owned()
    }

    fn likely_secret(&mut self, what: &str, text: &str) -> String {
        self.secret(what, text)
    }
}

pub fn applied(applied: &Applied, config: &Config, is_a_dry_run: bool) -> String {
    let mut lines = Vec::new();
    let [mut added, mut changed, mut removed, mut same] = [0; 4];
    // What a dry run would add has no id and no push address yet.
    let address = |view: &JobView| {
        let address = view.watch()?.push_address(config).filter(|_| !is_a_dry_run)?;
        Some(format!("    its secret address is {address}"))
    };
    for effect in &applied.effects {
        match effect {
            Effect::Added(view) => {
                added += 1;
                let id = if is_a_dry_run { String::new() } else { format!("#{} ", view.job.id) };
                let name = own_name(view).map(|name| format!("{name}. ")).unwrap_or_default();
                let pause = if Definition::of(view).is_paused.is_some() { ", paused" } else { "" };
                lines.push(format!("+ {id}{name}{} [{}{pause}]", terms(view), view.to));
                let phrases = view.watch().map(|it| it.options.in_words()).filter(|it| !it.is_empty());
                lines.extend(phrases.map(|phrases| format!("    it {}", phrases.join("; "))));
                lines.extend(address(view));
            }
            Effect::Changed(old, view) => {
                changed += 1;
                lines.push(format!("~ {}", title(view)));
                lines.extend(differences(old, view));
                lines.extend(consequence(old, view).map(|it| format!("    {it}")));
                lines.extend(address(view).filter(|_| !old.is_pushed()));
            }
            Effect::Removed(view) => {
                removed += 1;
                lines.push(format!("- {}", title(view)));
            }
            Effect::Unchanged => same += 1,
            Effect::Passed(label) => {
                lines.push(format!("  {} is left out, since its time has passed", text::one_line(label, 60)));
            }
            Effect::Unpruned(view) => {
                lines.push(format!("  {} is no longer in the file; --prune removes it", title(view)));
            }
            Effect::Released(view) => lines.push(format!(
                "  {} is no longer in the file, which did not make it; `lapwing jobs remove {}` removes it",
                title(view),
                view.job.id
            )),
        }
    }
    lines.extend(notes(applied, is_a_dry_run));
    lines.push(if is_a_dry_run {
        format!("Would add {added}, change {changed} and remove {removed}; {same} unchanged. Nothing was stored.")
    } else {
        format!("Added {added}, changed {changed} and removed {removed}; {same} unchanged.")
    });
    lines.join("\n")
}

fn title(view: &JobView) -> String {
    format!("#{} {}", view.job.id, view.job.name)
}

fn consequence(old: &JobView, new: &JobView) -> Option<&'static str> {
    match old.watch().zip(new.watch()) {
        _ if new.job.state == JobState::Done => Some("it has ended, and runs only with a new time"),
        Some((old, new)) if !goes_on(old, new) => Some("its next check is a first one"),
        _ => None,
    }
}

fn notes(applied: &Applied, is_a_dry_run: bool) -> Vec<String> {
    let caveats = applied.caveats.iter().map(|(id, caveat)| match caveat {
        Caveat::TooManySearches(limit) => format!(
            "#{id} is due more often than search.daily_searches ({limit}) allows, so it will stop \
             each day when they are used up."
        ),
        Caveat::NoLongerRepeats => format!("#{id} no longer repeats."),
        Caveat::Orphans(ids) => {
            let ids: Vec<String> = ids.iter().map(|id| format!("#{id}")).collect();
            format!("These depended on #{id}, and go on alone: {}", ids.join(", "))
        }
    });
    let is = if is_a_dry_run { "would be" } else { "is now" };
    let granted = applied.granted.iter();
    let granted =
        granted.map(|command| format!("This {is} allowed outside the sandbox: {command}"));
    let kept = applied.kept_secrets.iter();
    let kept = kept.map(|name| format!("{name} is not set, so its stored value is kept."));
    let former = applied.former_source.iter().map(|it| format!("This is taken to be {it}."));
    let adopted = applied.adopted.iter();
    let adopted =
        adopted.map(|id| format!("#{id} was there already, and is taken to be its entry's job."));
    let contested = applied.contested.iter();
    let contested =
        contested.map(|(id, it)| format!("#{id} is also in {it}, which would change it back."));
    former.chain(adopted).chain(contested).chain(caveats).chain(granted).chain(kept).collect()
}

/// A line for each key whose value is another now.
fn differences(old: &JobView, new: &JobView) -> Vec<String> {
    let [(old_shown, old_whole), (shown, whole)] = [old, new].map(|view| {
        let whole = Definition::of(view);
        let mut shown = keys::written(view, &mut Discreet);
        shown.retain(|(key, _)| *key != "timezone");
        shown.extend([
            ("timezone", view.job.zone.to_string().into()),
            ("state", view.job.state.to_string().into()),
            ("maker", view.job.person.to_string().into()),
            ("made_in", view.home.to_string().into()),
            ("reach", whole.is_public.then_some("public").into()),
        ]);
        (shown, whole.keys)
    });
    let text_in = |all: &[(&str, Value)], key: &str| {
        let value = all.iter().find(|it| it.0 == key).map(|it| keys::as_text(&it.1));
        value.filter(|it| !it.is_empty()).unwrap_or("none".to_owned())
    };
    let mut names: Vec<&str> = shown.iter().map(|it| it.0).collect();
    names.extend(old_shown.iter().map(|it| it.0).filter(|key| shown.iter().all(|it| it.0 != *key)));
    let line = |key: &str| {
        let (before, now) = (text_in(&old_shown, key), text_in(&shown, key));
        if before != now {
            let [before, now] = [before, now].map(|it| text::one_line(&it, 120));
            return Some(format!("    {key}: {before} → {now}"));
        }
        let has_secrets = ["url", "headers", "body", "steps"].contains(&key);
        (has_secrets && old_whole.get(key) != whole.get(key))
            .then(|| format!("    {key}: a new secret"))
    };
    let lines: Vec<String> = names.into_iter().filter_map(line).collect();
    if lines.is_empty() { vec![format!("    {}", terms(new))] } else { lines }
}
