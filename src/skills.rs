//! `SKILL.md` folders, as other agents' users have them. They are read afresh whenever a prompt is
//! built or one is used, and always through the workspace's handles.

mod manual;

use std::sync::LazyLock;

use anyhow::{Context, Result};
pub use manual::{manual, manual_page};
use regex::Regex;
use serde_json::{Map, Value};

use crate::{
    config::Variables,
    sandbox::{self, SKILL_FOLDERS, Workspace},
    text,
};

const MOST_SKILLS: usize = 200;
/// Some collections sort their skills into categories.
const DEEPEST: usize = 3;
const VENDORS: [&str; 4] = ["nanobot", "openclaw", "clawdbot", "hermes"];

#[derive(Default)]
pub struct Skill {
    pub name: String,
    pub description: String,
    /// As tools and commands can reach it.
    pub folder: String,
    pub body: String,
    /// Why it cannot be used.
    pub problem: Option<String>,
    /// Those that it cannot do without.
    variables: Vec<String>,
    /// Its body belongs in every prompt.
    is_always: bool,
    is_hidden: bool,
}

/// Of two with one name, the workspace's comes before the home's, and that before any other.
/// `secrets` are the variables that their scripts would get.
pub fn find(files: &Workspace, secrets: &Variables) -> Vec<Skill> {
    let own = SKILL_FOLDERS.iter().filter(|folder| files.has(folder)).map(|it| it.to_string());
    let earlier = files.earlier().into_iter().flat_map(|earlier| {
        SKILL_FOLDERS.map(|folder| earlier.path().join(folder).display().to_string())
    });
    let shelves = files.shelves().iter().filter(|shelf| !shelf.ends_with("knowledge"));
    let mut found: Vec<Skill> = Vec::new();
    for root in own.chain(earlier).chain(shelves.map(|shelf| shelf.display().to_string())) {
        search(files, &root, 0, &mut found);
    }
    for skill in found.iter_mut().filter(|skill| skill.problem.is_none()) {
        skill.variables.retain(|needed| secrets.names().all(|name| name != needed));
        skill.problem = (!skill.variables.is_empty()).then(|| {
            let names = skill.variables.join(", ");
            format!("it needs {names}, which exec.env can give it in owners' direct chats")
        });
    }
    found
}

fn search(files: &Workspace, folder: &str, depth: usize, found: &mut Vec<Skill>) {
    let folder_name = folder.rsplit('/').next().unwrap_or(folder).to_owned();
    let broken =
        |why: String| Skill { name: folder_name.clone(), problem: Some(why), ..Skill::default() };
    let entries = match files.open_dir(folder).and_then(|dir| Ok(dir.entries()?)) {
        Ok(entries) => entries.flatten().take(1000),
        Err(_) if depth == 0 => return,
        Err(_) => {
            return found.push(broken(format!(
                "{folder} leads elsewhere; list its target in skills.paths"
            )));
        }
    };
    let mut entries: Vec<_> = entries
        .filter_map(|it| Some((it.file_name().into_string().ok()?, it.file_type().ok()?)))
        .collect();
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    if let Some((file, _)) = entries.iter().find(|(name, _)| name.eq_ignore_ascii_case("SKILL.md"))
    {
        let path = format!("{folder}/{file}");
        let read = files
            .read(&path, 1 << 20)
            .and_then(|bytes| parse(&text::decode(&bytes), folder, &folder_name));
        let mut skill = read.unwrap_or_else(|error| broken(format!("{path}: {error:#}")));
        if found.iter().any(|known| known.name == skill.name && known.problem.is_none()) {
            skill.problem = Some(format!("{path} is hidden by another skill of that name"));
        }
        return found.push(skill);
    }
    for (name, kind) in entries {
        if depth < DEEPEST && found.len() < MOST_SKILLS && !kind.is_file() && !name.starts_with('.')
        {
            search(files, &format!("{folder}/{name}"), depth + 1, found);
        }
    }
}

fn parse(source: &str, folder: &str, folder_name: &str) -> Result<Skill> {
    static FRONT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)\A\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\z)(.*)")
            .expect("a valid pattern")
    });
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let (_, [front, body]) =
        FRONT.captures(&source).context("it has no front matter between two --- lines")?.extract();
    let fields = front_matter(front);
    let words = |key: &str| fields.get(key)?.as_str().filter(|text| !text.trim().is_empty());
    let mut metadata = fields.get("metadata").cloned().unwrap_or_default();
    if let Some(quoted) = metadata.as_str().and_then(yaml) {
        metadata = quoted;
    }
    let vendor = VENDORS.iter().find_map(|vendor| metadata.get(vendor)).unwrap_or(&metadata);
    // The same word means "in every prompt" to nanobot, and "whatever is missing" to OpenClaw.
    let is_always =
        metadata["nanobot"]["always"] == true || fields.get("always") == Some(&Value::Bool(true));
    let is_checked = is_always || vendor["always"] != true;
    Ok(Skill {
        name: text::one_line(words("name").unwrap_or(folder_name), 64),
        description: text::one_line(
            words("description").context("its front matter has no description")?,
            1024,
        ),
        folder: folder.to_owned(),
        body: body.trim().replace("{baseDir}", folder),
        problem: missing(vendor, fields.get("platforms")).filter(|_| is_checked),
        variables: if is_checked { variables(vendor, &fields) } else { Vec::new() },
        is_always,
        is_hidden: fields.get("disable-model-invocation") == Some(&Value::Bool(true)),
    })
}

fn yaml(source: &str) -> Option<Value> {
    // Aliases can blow a small file up, and no skill needs one.
    let has_anchors = source.split_whitespace().any(|word| {
        word.strip_prefix('&').is_some_and(|name| name.starts_with(char::is_alphanumeric))
    });
    if has_anchors { None } else { yaml_serde::from_str(source).ok() }
}

/// Key by key, so that one slip, most often an unquoted colon, spoils nothing else.
fn front_matter(front: &str) -> Map<String, Value> {
    let lines: Vec<String> = front.lines().map(|line| line.replace('\t', "  ")).collect();
    let starts_a_key =
        |line: &str| line.starts_with(|c: char| c.is_alphabetic()) && line.contains(':');
    let read = |block: &[String]| {
        let block = block.join("\n");
        let (key, raw) = block.split_once(':')?;
        let key = key.trim().to_lowercase();
        let raw = raw.trim();
        let is_words = ["name", "description"].contains(&&*key);
        let is_bare = is_words && !raw.starts_with(['"', '\'', '|', '>']);
        let parsed =
            (!is_bare).then(|| yaml(&block)?.as_object()?.values().next().cloned()).flatten();
        Some((key, parsed.unwrap_or_else(|| raw.trim_matches(['"', '\'']).into())))
    };
    lines.chunk_by(|_, next| !starts_a_key(next)).filter_map(read).collect()
}

/// A list of words, or a single one.
fn names(value: &Value) -> Vec<String> {
    let listed = value.as_array().into_iter().flatten().chain([value]);
    listed.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// As OpenClaw and nanobot name them, and as Hermes does.
fn variables(vendor: &Value, fields: &Map<String, Value>) -> Vec<String> {
    let listed = fields.get("required_environment_variables").and_then(Value::as_array);
    let required = listed.into_iter().flatten().filter(|it| it["optional"] != true);
    let named = required.flat_map(|it| names(it.get("name").unwrap_or(it)));
    names(&vendor["requires"]["env"]).into_iter().chain(named).collect()
}

fn missing(vendor: &Value, platforms: Option<&Value>) -> Option<String> {
    let systems = [names(&vendor["os"]), platforms.map(names).unwrap_or_default()].concat();
    if !systems.is_empty()
        && !systems.iter().any(|it| it.replace("darwin", "macos") == std::env::consts::OS)
    {
        return Some(format!("it is only for {}", systems.join(", ")));
    }
    let is_absent = |name: &String| sandbox::program(name).is_none();
    let mut absent: Vec<String> =
        names(&vendor["requires"]["bins"]).into_iter().filter(is_absent).collect();
    let any_of = names(&vendor["requires"]["anyBins"]);
    absent
        .extend((!any_of.is_empty() && any_of.iter().all(is_absent)).then(|| any_of.join(" or ")));
    (!absent.is_empty()).then(|| format!("it needs {}, which is not installed", absent.join(", ")))
}

/// The skills as the system prompt lists them.
pub fn for_prompt(all: &[Skill]) -> String {
    let line = |skill: &Skill| match &skill.problem {
        Some(why) => format!("\n- {} (unavailable: {})", skill.name, text::one_line(why, 200)),
        None if skill.is_always => {
            format!("\n- {}, in {}:\n{}", skill.name, skill.folder, text::clip(&skill.body, 4000))
        }
        None => format!("\n- {}: {}", skill.name, text::clip(&skill.description, 400)),
    };
    let lines: String = all.iter().filter(|skill| !skill.is_hidden).map(line).collect();
    if lines.is_empty() {
        lines
    } else {
        format!(
            "\n\n# Skills\nRead one with the skill tool when it applies.{}",
            text::clip(&lines, 24_000)
        )
    }
}
