//! `exec.env`: the secrets that owners hand to their commands.

use std::collections::BTreeMap;

use anyhow::{Error, Result, ensure};
use serde::Deserialize;

use super::Secret;

/// The sandbox sets these itself.
const RESERVED: [&str; 4] = ["HOME", "PATH", "PWD", "TMPDIR"];
/// A shorter value, such as `true`, is an ordinary word.
const SHORTEST_BLANKED: usize = 6;

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Variables(BTreeMap<String, String>);

impl TryFrom<BTreeMap<String, String>> for Variables {
    type Error = Error;

    fn try_from(all: BTreeMap<String, String>) -> Result<Self> {
        for (name, value) in &all {
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            ensure!(is_name, "`{name}` is no variable's name; use letters, digits and _");
            ensure!(!RESERVED.contains(&&**name), "{name} is set by the sandbox; remove it");
            ensure!(!value.trim().is_empty(), "{name} is empty; fill it in or remove it");
            ensure!(!value.contains('\0'), "{name} holds a NUL, which no variable can");
            value.lines().for_each(|line| drop(Secret::new(line)));
        }
        Ok(Self(all))
    }
}

impl std::fmt::Debug for Variables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

impl Variables {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn expose(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    /// `output` without any line of any value. The longest go first, since one may hold another.
    pub fn blank(&self, output: String) -> String {
        let lines = self.0.values().flat_map(|value| value.lines()).map(str::trim);
        let mut lines: Vec<&str> = lines.filter(|line| line.len() >= SHORTEST_BLANKED).collect();
        lines.sort_by_key(|line| std::cmp::Reverse(line.len()));
        lines.into_iter().fold(output, |output, line| output.replace(line, "[secret]"))
    }
}
