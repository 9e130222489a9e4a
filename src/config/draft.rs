//! Writing the config: settings to `config.toml`, and secrets to a private `.env` beside it.

use std::{
    collections::BTreeMap,
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, Value};

use super::{Config, Environment, Home, read_text};

#[derive(Clone)]
pub struct Draft {
    document: DocumentMut,
    pub env: Environment,
    secrets: BTreeMap<String, String>,
}

impl Draft {
    /// Starts from `source`, whose comments and order are kept.
    pub fn new(home: &Home, source: &str) -> Result<Self> {
        let document =
            source.parse().with_context(|| format!("{} is not valid", home.config().display()))?;
        Ok(Self { document, env: Environment::read(home)?, secrets: BTreeMap::new() })
    }

    pub fn has(&self, path: &[&str]) -> bool {
        path.iter().try_fold(self.document.as_item(), |item, key| item.get(key)).is_some()
    }

    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let Some((last, tables)) = path.split_last() else { return };
        let mut item = self.document.as_item_mut();
        for key in tables {
            let mut table = Table::new();
            table.set_implicit(true);
            item = item[key].or_insert(Item::Table(table));
        }
        item[last] = Item::Value(value.into());
    }

    /// Puts a comment above a section or a key at the top.
    pub fn explain(&mut self, name: &str, comment: &str) {
        match self.document.get_key_value_mut(name) {
            Some((_, Item::Table(table))) => {
                table.decor_mut().set_prefix(format!("\n# {comment}\n"))
            }
            Some((mut key, _)) => key.leaf_decor_mut().set_prefix(format!("# {comment}\n")),
            None => {}
        }
    }

    /// Keeps `value` in `.env` as `variable`, and refers to it at `path`.
    pub fn set_secret(&mut self, path: &[&str], variable: &str, value: &str) {
        self.env.set(variable, value.trim());
        self.secrets.insert(variable.to_owned(), value.trim().to_owned());
        self.set(path, format!("${{{variable}}}"));
    }

    pub fn config(&self) -> Result<Config> {
        Config::parse(&self.document.to_string(), &self.env)
    }

    /// The secrets go first, so that the config never refers to one that is missing.
    pub fn save(&self, home: &Home) -> Result<()> {
        let path = home.path().join(".env");
        let is_replaced = |line: &str| {
            let name = line.trim_start_matches("export ").split('=').next().unwrap_or_default();
            self.secrets.contains_key(name.trim())
        };
        let old = read_text(&path)?;
        let kept = old.lines().filter(|line| !is_replaced(line)).map(|line| format!("{line}\n"));
        let quoted = |value: &str| {
            value
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('$', "\\$")
                .replace('\n', "\\n")
        };
        let new =
            self.secrets.iter().map(|(name, value)| format!("{name}=\"{}\"\n", quoted(value)));
        if !self.secrets.is_empty() {
            write_privately(&path, &kept.chain(new).collect::<String>())?;
        }
        write_privately(&home.config(), &self.document.to_string())
    }
}

fn write_privately(path: &Path, content: &str) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let write = || {
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&partial)?;
        file.write_all(content.as_bytes())?;
        file.sync_all()?;
        fs::rename(&partial, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
