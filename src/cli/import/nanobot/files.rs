//! nanobot's workspace: persona files, memory and skills.

use std::{fs, path::Path};

use anyhow::{Context, Result};

use crate::{config::read_text, import::nanobot::Report};

const DEEPEST: usize = 8;

pub fn bring(from: &Path, to: &Path, dry_run: bool, report: &mut Report) -> Result<()> {
    let names = |folder: &Path| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    };
    let persona = ["AGENTS.md", "SOUL.md", "USER.md"];
    let skills = names(&from.join("skills")).into_iter().map(|name| format!("skills/{name}"));
    let memory = [("memory/MEMORY.md".to_owned(), "MEMORY.md".to_owned())];
    for (old, new) in persona
        .map(str::to_owned)
        .into_iter()
        .chain(skills)
        .map(|it| (it.clone(), it))
        .chain(memory)
    {
        let source = from.join(&old);
        let target = to.join(&new);
        if !source.exists() {
            continue;
        }
        let brought = match target.symlink_metadata() {
            Err(_) => {
                dry_run
                    || copy(&source, &target, 0)
                        .map(|()| true)
                        .with_context(|| format!("cannot copy {old}"))?
            }
            Ok(found) if found.is_file() && new == "MEMORY.md" => merge(&source, &target, dry_run)?,
            Ok(found) if found.is_file() && fs::read(&source).ok() != fs::read(&target).ok() => {
                report.left.push(format!("{old}: Lapwing has a different one"));
                false
            }
            Ok(_) => false,
        };
        report.brought.extend(brought.then_some(new));
    }
    let mut others = names(from);
    others.retain(|name| {
        !persona.contains(&&**name) && !["skills", "memory", "cron"].contains(&&**name)
    });
    others.extend(
        names(&from.join("memory"))
            .iter()
            .filter(|name| *name != "MEMORY.md")
            .map(|name| format!("memory/{name}")),
    );
    report.left.extend(others.iter().map(|name| match name.as_str() {
        "HEARTBEAT.md" => {
            "HEARTBEAT.md: ask the bot for a watch or a schedule for each of its tasks".to_owned()
        }
        name => format!("{name}, which stays in {}", from.display()),
    }));
    Ok(())
}

/// A link inside a skill is left out, since it could bring anything into the model's reach.
fn copy(source: &Path, target: &Path, depth: usize) -> std::io::Result<()> {
    if source.is_file() {
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        return fs::copy(source, target).map(drop);
    }
    for entry in fs::read_dir(source)?.filter(|_| depth < DEEPEST) {
        let entry = entry?;
        if entry.file_type()?.is_file() || entry.file_type()?.is_dir() {
            copy(&entry.path(), &target.join(entry.file_name()), depth + 1)?;
        }
    }
    Ok(())
}

/// Adds the lines that are missing. Returns whether there were any.
fn merge(source: &Path, target: &Path, dry_run: bool) -> Result<bool> {
    let theirs = read_text(source)?;
    let ours = read_text(target)?;
    let is_new = |line: &&str| !line.trim().is_empty() && ours.lines().all(|known| known != *line);
    let new: Vec<&str> = theirs.lines().filter(is_new).collect();
    if !new.is_empty() && !dry_run {
        fs::write(target, format!("{}\n{}\n", ours.trim_end(), new.join("\n")))?;
    }
    Ok(!new.is_empty())
}
