//! Which stored job each entry of a file is.

use std::collections::{HashMap, HashSet};

use crate::{
    domain::JobId,
    jobs::{Definition, JobView, Kind},
    store::Link,
    text,
    watches::{Verbatim, WatchSpec},
};

/// What names an entry in its file: its id if it was exported with one, and else its name.
pub fn key_of(definition: &Definition) -> String {
    match definition.id {
        Some(id) => format!("{} #{id}", definition.kind),
        None => {
            format!("{} {:x}", definition.kind, text::digest(definition.label().to_lowercase()))
        }
    }
}

pub fn has_the_name(view: &JobView, name: &str) -> bool {
    view.job.name.to_lowercase() == text::one_line(name, 60).to_lowercase()
}

/// `links` are this file's. No job is given to two entries, and the surer matches are made first.
pub fn matches<'a>(
    all: &[&Definition],
    links: &[Link],
    jobs: &'a [JobView],
) -> Vec<Option<&'a JobView>> {
    let linked: HashMap<&str, JobId> =
        links.iter().filter_map(|link| Some((&*link.key, link.job?))).collect();
    let ours: HashSet<JobId> = linked.values().copied().collect();
    let made_by_name: HashSet<JobId> =
        linked.iter().filter(|(key, _)| !key.contains('#')).map(|(_, id)| *id).collect();
    let by_id: HashMap<JobId, &JobView> = jobs.iter().map(|view| (view.job.id, view)).collect();
    let mut by_name: HashMap<(Kind, String), Vec<&JobView>> = HashMap::new();
    for view in jobs {
        by_name.entry((Kind::of(&view.job), view.job.name.to_lowercase())).or_default().push(view);
    }
    let namesakes = |it: &Definition, fits: &dyn Fn(&JobView) -> bool| -> Vec<&JobView> {
        let name = text::one_line(&it.label(), 60).to_lowercase();
        by_name.get(&(it.kind, name)).into_iter().flatten().copied().filter(|it| fits(it)).collect()
    };
    let mut found = vec![None; all.len()];
    let mut taken = HashSet::new();
    for way in
        [Way::LinkedByName, Way::SameId, Way::OursByName, Way::Linked, Way::Renamed, Way::Identical]
    {
        for (it, found) in all.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            let link = linked.get(&*key_of(it));
            let candidates = match way {
                Way::LinkedByName => namesakes(it, &|view| Some(&view.job.id) == link),
                Way::Linked => Vec::from_iter(link.and_then(|id| by_id.get(id).copied())),
                Way::Renamed => {
                    let is_it = |view: &&JobView| {
                        Kind::of(&view.job) == it.kind
                            && (made_by_name.contains(&view.job.id)
                                || (!view.is_pushed() && does_the_same(it, view)))
                    };
                    Vec::from_iter(it.id.and_then(|id| by_id.get(&id).copied()).filter(is_it))
                }
                Way::SameId => namesakes(it, &|view| Some(view.job.id) == it.id),
                Way::OursByName => namesakes(it, &|view| ours.contains(&view.job.id)),
                Way::Identical => namesakes(it, &|view| does_the_same(it, view)),
            };
            *found = candidates.into_iter().find(|view| taken.insert(view.job.id));
        }
    }
    found
}

#[derive(Clone, Copy)]
enum Way {
    /// Nothing about the entry's identity has changed.
    LinkedByName,
    /// The file is an export from here.
    SameId,
    /// Its `id` has been put in or taken out.
    OursByName,
    /// It has the `id` that it had last time, which may be from another installation.
    Linked,
    /// It has been given its job's `id` and a new name at once.
    Renamed,
    /// The file has been moved, or the job was made by hand first.
    Identical,
}

/// Whether it watches or says the same, for the same maker and chat.
fn does_the_same(definition: &Definition, view: &JobView) -> bool {
    let stored = Definition::of(view);
    let has_the_subject = match view.watch() {
        Some(watch) => {
            let [url, command, search] = ["url", "command", "search"].map(|it| definition.text(it));
            let spec = WatchSpec { url, command, search, ..WatchSpec::default() };
            let source = spec.resolve(None).map(|it| it.source.written(&mut Verbatim));
            source.is_ok_and(|source| source == watch.source.written(&mut Verbatim))
        }
        None => ["say", "task"].iter().all(|key| definition.text(key) == stored.text(key)),
    };
    let to = definition.text("to").and_then(|to| to.parse().ok());
    has_the_subject && stored.maker == definition.maker && to.is_none_or(|to| view.to == to)
}
