//! Making the stored jobs agree with a file.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};

use super::{
    JobFile, identity, matching,
    read::{Entry, Templates},
    variables::Exporting,
};
use crate::{
    access,
    app::App,
    config::{Environment, Secret},
    domain::{JobId, JobVerb},
    jobs::{
        Actor, Definition, JobError, JobView,
        define::{Defined, define, parents_first},
        draft::Caveat,
        error::JobResult,
        keys,
        verbs::{Deed, act},
        view,
    },
    store::{GrantKind, Link, LinkNotes, Tx},
    text, time,
};

const MOST_ERRORS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Pruning {
    /// Jobs that the file once made, and no longer has, are removed.
    On,
    Off,
}

#[derive(Default)]
pub struct Applied {
    pub effects: Vec<Effect>,
    /// Variables that are not set, and whose stored values were kept.
    pub kept_secrets: BTreeSet<String>,
    /// Commands that may now run outside the sandbox.
    pub granted: Vec<String>,
    pub caveats: Vec<(JobId, Caveat)>,
    /// What this file was known as, if it has been moved or named.
    pub former_source: Option<String>,
    /// Jobs that were there before their entries.
    pub adopted: Vec<JobId>,
    /// Jobs that it has changed, each with another file that also has it.
    pub contested: Vec<(JobId, String)>,
}

pub enum Effect {
    Added(JobView),
    /// As it was, and as it is.
    Changed(Box<JobView>, JobView),
    Unchanged,
    /// The entry with this label has no more runs.
    Passed(String),
    Removed(JobView),
    /// The file made it and no longer has it.
    Unpruned(JobView),
    /// The file no longer has it, and did not make it.
    Released(JobView),
}

struct Wanted<'a> {
    entry: &'a Entry,
    definition: Definition,
    templates: Templates,
}

struct Applying<'a> {
    app: &'a App,
    source: &'a str,
    /// As they were before.
    links: Vec<Link>,
    /// Those of other files, and of imports.
    others: Vec<Link>,
    applied: Applied,
    errors: BTreeSet<(usize, String)>,
}

/// After an error, `tx` must not be committed.
pub async fn apply(
    app: &App,
    tx: &mut Tx,
    path: &Path,
    file: &JobFile,
    pruning: Pruning,
) -> Result<Applied> {
    let source = &identity::source(path, file);
    let former_source = identity::follow(tx, path, file).await?;
    let (links, others): (Vec<_>, Vec<_>) =
        tx.links(None).await?.into_iter().partition(|link| link.source == *source);
    let mut jobs = view::list(tx, Actor::Operator).await?;
    let live: HashSet<JobId> = jobs.iter().map(|view| view.job.id).collect();
    for id in links.iter().filter_map(|link| link.job).filter(|id| !live.contains(id)) {
        jobs.push(view::view(tx, Actor::Operator, &id.to_string()).await?);
    }
    let applied = Applied { former_source, ..Applied::default() };
    let mut applying = Applying { app, source, links, others, applied, errors: BTreeSet::new() };
    let wanted = applying.read(file, &jobs)?;
    let definitions: Vec<&Definition> = wanted.iter().map(|it| &it.definition).collect();
    let matches = matching::matches(&definitions, &applying.links, &jobs);
    applying.let_go(tx, &definitions, &matches, &jobs, pruning).await?;
    let mut ids: Vec<Option<JobId>> = vec![None; wanted.len()];
    for (at, parent) in parents_first(&definitions) {
        let result = match parent {
            // Its parent's error is the one to show.
            Ok(Some(parent)) if ids[parent].is_none() && !applying.errors.is_empty() => continue,
            Ok(parent) => {
                applying.one(tx, &wanted[at], matches[at], parent.and_then(|it| ids[it])).await
            }
            Err(error) => Err(error),
        };
        match result {
            Ok(id) => ids[at] = id,
            Err(JobError::Store(error)) => return Err(error),
            Err(error) => applying.refuse(wanted[at].entry, &error),
        }
    }
    applying.finish()
}

impl Applying<'_> {
    /// The entries that can be read, with their variables filled in.
    fn read<'a>(&mut self, file: &'a JobFile, jobs: &[JobView]) -> Result<Vec<Wanted<'a>>> {
        let environment = Environment::read(&self.app.home)?;
        let mut lines = HashMap::new();
        let mut all = Vec::new();
        for entry in &file.entries {
            let value_of = |name: &str| match environment.get(name) {
                Some(value) => {
                    // So that it is blanked in all that is printed.
                    Secret::new(value);
                    Ok(value.to_owned())
                }
                None => {
                    let stored = stored_secret(entry, name, jobs).with_context(|| {
                        format!(
                            "{name} is not set, or is empty; export it, or put it in Lapwing's .env"
                        )
                    })?;
                    self.applied.kept_secrets.insert(name.to_owned());
                    Ok(stored)
                }
            };
            let read = entry.define(value_of).and_then(|(definition, templates)| {
                if let Some(line) = lines.insert(matching::key_of(&definition), entry.line) {
                    let key = if definition.id.is_some() { "id" } else { "name" };
                    let why = anyhow!(
                        "the {} at line {line} has this {key} too; give each its own",
                        entry.kind
                    );
                    return Err(crate::errors::with_key(key, why));
                }
                Ok(Wanted { entry, definition, templates })
            });
            match read {
                Ok(wanted) => all.push(wanted),
                Err(error) => self.refuse(entry, &error.into()),
            }
        }
        Ok(all)
    }

    /// Deals with what the file no longer has.
    async fn let_go(
        &mut self,
        tx: &mut Tx,
        definitions: &[&Definition],
        matches: &[Option<&JobView>],
        jobs: &[JobView],
        pruning: Pruning,
    ) -> Result<()> {
        let keys: HashSet<String> = definitions.iter().map(|it| matching::key_of(it)).collect();
        let matched: HashSet<JobId> = matches.iter().flatten().map(|view| view.job.id).collect();
        for link in &self.links {
            let left = link.job.filter(|id| !matched.contains(id));
            if left.is_none() && keys.contains(&link.key) {
                continue;
            }
            tx.remove_link(link).await?;
            match left.and_then(|id| jobs.iter().find(|view| view.job.id == id)).cloned() {
                None => {}
                Some(view) if link.notes.is_adopted => {
                    self.applied.effects.push(Effect::Released(view))
                }
                Some(view) if pruning == Pruning::Off => {
                    // Its key may have gone to an entry that is another job.
                    let is_taken = keys.contains(&link.key);
                    let key =
                        if is_taken { format!("left #{}", view.job.id) } else { link.key.clone() };
                    tx.set_link(&Link { key, ..link.clone() }).await?;
                    self.applied.effects.push(Effect::Unpruned(view));
                }
                Some(mut view) => {
                    let mut orphans: Vec<JobId> =
                        tx.dependents(view.job.id).await?.into_iter().map(|(id, _)| id).collect();
                    orphans.retain(|id| self.links.iter().all(|link| link.job != Some(*id)));
                    if !orphans.is_empty() {
                        self.applied.caveats.push((view.job.id, Caveat::Orphans(orphans)));
                    }
                    act(tx, Deed { verb: JobVerb::Remove, end: None }, &mut view.job).await?;
                    self.applied.effects.push(Effect::Removed(view));
                }
            }
        }
        Ok(())
    }

    /// Returns the id of the entry's job. `parent` is that of the entry that it depends on.
    async fn one(
        &mut self,
        tx: &mut Tx,
        wanted: &Wanted<'_>,
        old: Option<&JobView>,
        parent: Option<JobId>,
    ) -> JobResult<Option<JobId>> {
        let key = matching::key_of(&wanted.definition);
        let is_its = |link: &&Link| old.map_or(link.key == key, |old| link.job == Some(old.job.id));
        let known = self.links.iter().find(is_its).map(|link| &link.notes);
        // `in 2h` must not start again each time that the file is applied.
        let digest = text::digest(wanted.definition.timing().to_string());
        let timing = known.and_then(|notes| notes.timing).filter(|(known, _)| *known == digest);
        let (_, written_at) = timing.unwrap_or((digest, time::now()));
        let is_adopted = old.is_some() && known.is_none_or(|notes| notes.is_adopted);
        let taken_over = old.filter(|_| known.is_none()).map(|old| old.job.id);
        let mut definition = wanted.definition.clone();
        definition.keys.extend(parent.map(|id| ("depends_on".to_owned(), id.to_string().into())));
        let Defined { view, caveat } =
            define(&self.app.config(), tx, &definition, old, Some(written_at)).await?;
        let id = view.as_ref().map(|view| view.job.id);
        let templates = with_the_stored_address(wanted, view.as_ref());
        let notes = LinkNotes { is_adopted, timing: Some((digest, written_at)), templates };
        tx.set_link(&Link { notes, ..Link::new(self.source, &key, id) }).await?;
        self.applied.caveats.extend(id.zip(caveat));
        let effect = match (old, view) {
            (_, None) => Effect::Passed(definition.label()),
            (Some(old), Some(view)) if old.job == view.job => Effect::Unchanged,
            (old, Some(view)) => {
                self.grant_commands(tx, &view).await?;
                match old {
                    Some(old) => Effect::Changed(Box::new(old.clone()), view),
                    None => Effect::Added(view),
                }
            }
        };
        if let Effect::Changed(_, JobView { job, .. }) = &effect {
            self.applied.adopted.extend(taken_over);
            let has_it =
                |link: &&Link| link.job == Some(job.id) && identity::is_a_file(&link.source);
            let rivals = self.others.iter().filter(has_it);
            self.applied.contested.extend(rivals.map(|link| (job.id, link.source.clone())));
        }
        self.applied.effects.push(effect);
        Ok(id)
    }

    /// Whoever applies a file could run its commands anyway, so no owner is asked.
    async fn grant_commands(&mut self, tx: &mut Tx, view: &JobView) -> JobResult<()> {
        let Some(watch) = view.watch().filter(|it| !it.commands().is_empty()) else {
            return Ok(());
        };
        let origin = access::origin_of_job(&self.app.config(), tx, &view.job).await?;
        let Some(origin) = origin else { return Ok(()) };
        let on_host = watch.options.host == Some(true);
        if !access::shell(self.app, &origin, on_host, Duration::ZERO).await?.needs_an_owners_word()
        {
            return Ok(());
        }
        for command in watch.commands() {
            if !tx.is_granted(GrantKind::Command, command).await? {
                tx.grant(GrantKind::Command, command, "").await?;
                self.applied.granted.push(command.to_owned());
            }
        }
        Ok(())
    }

    fn refuse(&mut self, entry: &Entry, error: &JobError) {
        let why = format!("{error:#}");
        let is_named = |key: &&str| why.starts_with(*key) || why.starts_with(&format!("`{key}`"));
        let key = error.key().filter(|key| !is_named(key)).map(|key| format!("{key}: "));
        self.errors.insert((entry.line_of(error.key()), key.unwrap_or_default() + &why));
    }

    fn finish(self) -> Result<Applied> {
        let shown = self.errors.iter().take(MOST_ERRORS);
        let mut lines: String = shown.map(|(line, why)| format!("\nline {line}: {why}")).collect();
        if let Some(more @ 1..) = self.errors.len().checked_sub(MOST_ERRORS) {
            lines += &format!("\n… and {more} more");
        }
        ensure!(self.errors.is_empty(), "nothing was changed.{lines}");
        Ok(self.applied)
    }
}

/// The value that an export of the entry's own job has left out under this name.
fn stored_secret(entry: &Entry, variable: &str, jobs: &[JobView]) -> Option<String> {
    let [id, name] = ["id", "name"].map(|key| entry.keys.get(key).map(keys::as_text));
    let (id, name): (JobId, _) = (id?.parse().ok()?, name?);
    let view = jobs.iter().find(|view| view.job.id == id && matching::has_the_name(view, &name))?;
    let mut pen = Exporting::new(id, &[]);
    keys::written(view, &mut pen);
    pen.variables.remove(variable)
}

/// An address is stored in its full form, by which an export has to know it.
fn with_the_stored_address(wanted: &Wanted<'_>, view: Option<&JobView>) -> Templates {
    let mut templates = wanted.templates.clone();
    let given = wanted.definition.text("url").map(|url| text::digest(url.trim()));
    let stored = view.and_then(|view| Definition::of(view).text("url"));
    let template =
        templates.iter().find(|(digest, _)| Some(*digest) == given).map(|it| it.1.clone());
    templates.extend(stored.map(text::digest).zip(template));
    templates
}
