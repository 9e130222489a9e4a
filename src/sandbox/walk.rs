//! Finding files. It goes from handle to handle and follows no link, so it cannot leave the folder.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Workspace;
use crate::text;

const DEADLINE: Duration = Duration::from_secs(20);
const MOST_IN_A_FOLDER: usize = 100_000;
const NEVER: [&str; 2] = [".git", ".results"];

impl Workspace {
    /// Calls `visit` with each file's path and its path below `root`, in order, leaving out what
    /// a `.gitignore` does. `root` may itself be a file.
    pub fn walk(
        &self,
        root: &str,
        mut visit: impl FnMut(&str, &str) -> ControlFlow<()>,
    ) -> Result<()> {
        let root = root.trim().trim_end_matches('/');
        if self.open_file(root).is_ok() {
            let _ = visit(root, root.rsplit('/').next().unwrap_or(root));
            return Ok(());
        }
        let top = self.open_dir(root)?;
        let began = Instant::now();
        let whole = |below: &str| {
            if matches!(root, "" | ".") { below.to_owned() } else { format!("{root}/{below}") }
        };
        let mut open: Vec<(String, Vec<Gitignore>)> = vec![(String::new(), Vec::new())];
        while let Some((folder, mut rules)) = open.pop() {
            if let Ok(lines) = self.read(&whole(&format!("{folder}.gitignore")), 1 << 20) {
                let mut builder = GitignoreBuilder::new(format!("/{folder}"));
                text::decode(&lines).lines().for_each(|line| drop(builder.add_line(None, line)));
                rules.extend(builder.build());
            }
            let entries = top
                .read_dir(format!("./{folder}"))
                .into_iter()
                .flatten()
                .flatten()
                .take(MOST_IN_A_FOLDER);
            let mut entries: Vec<_> = entries
                .filter_map(|it| Some((it.file_name().into_string().ok()?, it.file_type().ok()?)))
                .collect();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            let deeper = open.len();
            for (name, kind) in entries.into_iter().filter(|(name, _)| !NEVER.contains(&&**name)) {
                ensure!(
                    began.elapsed() < DEADLINE,
                    "the search took over 20 s; narrow it with path"
                );
                let below = format!("{folder}{name}");
                let mut verdicts =
                    rules.iter().rev().map(|rule| rule.matched(format!("/{below}"), kind.is_dir()));
                if verdicts.find(|it| !it.is_none()).is_some_and(|it| it.is_ignore()) {
                    continue;
                }
                if kind.is_dir() {
                    open.insert(deeper, (format!("{below}/"), rules.clone()));
                } else if kind.is_file() && visit(&whole(&below), &below).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
