//! What an import of monitors has done, or would do. It shows no watch's address, headers or body,
//! since any of them may hold a secret.

use super::allow::Needs;
use crate::{
    config::Config,
    import::{Carried, Fate, Planned, Translation},
    jobs::{Imported, JobView},
    text, time,
};

/// Each list has one text for each monitor.
pub struct Report<'a> {
    config: &'a Config,
    found: &'a Translation,
    is_a_dry_run: bool,
    exact: Vec<String>,
    near: Vec<String>,
    doubtful: Vec<String>,
    known: Vec<String>,
    groups: Vec<String>,
    skipped: Vec<String>,
    push_addresses: Vec<String>,
    added: usize,
}

impl<'a> Report<'a> {
    /// `results` are those of the watches in `found`, in their order.
    pub fn new(
        config: &'a Config,
        found: &'a Translation,
        results: &[Imported],
        is_a_dry_run: bool,
    ) -> Self {
        let mut report = Self {
            config,
            found,
            is_a_dry_run,
            exact: Vec::new(),
            near: Vec::new(),
            doubtful: Vec::new(),
            known: Vec::new(),
            groups: Vec::new(),
            skipped: Vec::new(),
            push_addresses: Vec::new(),
            added: 0,
        };
        let mut results = results.iter();
        for (name, fate) in &found.monitors {
            match fate {
                Fate::Carried(carried) => report.take_in(name, carried, &mut results),
                Fate::Tag(tag) => report.groups.push(format!("{name}: the tag `{tag}`")),
                Fate::Skipped(why) => report.skipped.push(format!("{name}: {why}")),
            }
        }
        report
    }

    fn take_in(&mut self, name: &str, carried: &Carried, results: &mut std::slice::Iter<Imported>) {
        let (mut lines, mut known, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
        for (planned, result) in carried.watches.iter().zip(results) {
            match result {
                Imported::Added(view) => lines.push(self.added(planned, view)),
                Imported::Known(id) => known.push(format!("#{id}")),
                Imported::Refused(_) if planned.watch.is_pushed() && self.has_no_server() => {
                    refusals.push(NEEDS_A_SERVER.to_owned());
                }
                Imported::Refused(why) => refusals.push(text::one_line(&format!("{why:#}"), 300)),
            }
        }
        if lines.is_empty() && refusals.is_empty() {
            return self.known.push(format!("{} {name}", known.join(", ")));
        }
        if lines.is_empty() {
            return self.skipped.push(format!("{name}: {}", refusals[0]));
        }
        lines.extend(carried.doubts.iter().map(|it| format!("  ! {it}")));
        lines.extend(carried.notes.iter().chain(&refusals).map(|it| format!("  - {it}")));
        let list = if !carried.doubts.is_empty() {
            &mut self.doubtful
        } else if carried.notes.is_empty() && refusals.is_empty() {
            &mut self.exact
        } else {
            &mut self.near
        };
        list.push(lines.join("\n  "));
    }

    fn has_no_server(&self) -> bool {
        self.config.http.address().is_none()
    }

    fn added(&mut self, planned: &Planned, view: &JobView) -> String {
        self.added += 1;
        let job = &view.job;
        if let Some(address) = view.watch().and_then(|watch| watch.push_address(self.config)) {
            let address = if self.is_a_dry_run { "the import makes its address" } else { &address };
            self.push_addresses.push(format!("{}: {address}", job.name));
        }
        // What a dry run would add has no id yet.
        let id = if self.is_a_dry_run { String::new() } else { format!("#{} ", job.id) };
        let pace = job.schedule.describe(time::now(), job.zone);
        let pace = match &planned.watch {
            watch if watch.is_a_webhook() => "at each call".to_owned(),
            watch if watch.is_pushed() => format!("a call is due {pace}"),
            _ => pace,
        };
        let rule = text::one_line(&planned.watch.rule.as_awaited(), 100);
        let pause = if planned.is_paused { " (paused)" } else { "" };
        format!("{id}{}: {pace}, tells when it {rule}{pause}", job.name)
    }

    pub fn text(&self, needs: &Needs) -> String {
        let allow: Vec<_> = needs.rules.iter().map(|rule| format!("/allow {rule}")).collect();
        let unknown: Vec<_> = needs.unknown.iter().cloned().collect();
        let sections = [
            ("Carried over exactly", &self.exact),
            ("Carried over, with what differs", &self.near),
            (
                "Paused, since they could be wrong (mend one with /jobs set ID, then /jobs resume ID)",
                &self.doubtful,
            ),
            (
                "Groups, which are tags on their members now, with no alert of their own",
                &self.groups,
            ),
            ("Imported before, and left as they are", &self.known),
            ("Skipped", &self.skipped),
            ("About all of them", &self.found.remarks),
            ("Send these to the bot as an owner, or the watches cannot reach their hosts", &allow),
            (
                "These names could not be looked up, and any that is private needs /allow too",
                &unknown,
            ),
            ("Give these secret addresses to what called the old ones", &self.push_addresses),
        ];
        let sections = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
        let sections =
            sections.map(|(title, lines)| format!("{title}:\n  {}\n\n", lines.join("\n  ")));
        sections.collect::<String>() + &self.counts()
    }

    fn counts(&self) -> String {
        let counts = [
            (&self.exact, "exact"),
            (&self.near, "with differences"),
            (&self.doubtful, "paused to be checked"),
            (&self.groups, "turned into tags"),
            (&self.known, "imported before"),
            (&self.skipped, "skipped"),
        ];
        let counts = counts.iter().filter(|(list, _)| !list.is_empty());
        let counts: Vec<_> = counts.map(|(list, what)| format!("{} {what}", list.len())).collect();
        let monitors = text::counted(self.found.monitors.len(), "monitor");
        let found = format!("{} has {monitors}: {}", self.found.program, counts.join(", "));
        let found = found.trim_end_matches([':', ' ']);
        let jobs = text::counted(self.added, "job");
        if self.is_a_dry_run {
            format!("Nothing was stored. {found}. Would add {jobs}.")
        } else {
            format!("{found}. Added {jobs}.")
        }
    }
}

const NEEDS_A_SERVER: &str = "a push monitor needs an address to be called at; set http.listen \
    and http.token in config.toml, and import again";
