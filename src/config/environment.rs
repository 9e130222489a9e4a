//! The variables that a config can refer to: the process's own, and those of `.env` in the home.

use std::{collections::HashMap, io::ErrorKind, path::Path};

use anyhow::{Context, Result, anyhow};

use super::{Home, Secret};
use crate::text;

/// The process's variables, over those of `.env` in the home.
#[derive(Clone, Default)]
pub struct Environment(pub(super) HashMap<String, String>);

impl Environment {
    pub fn read(home: &Home) -> Result<Self> {
        let path = home.path().join(".env");
        let mut variables = HashMap::new();
        for pair in dotenvy::from_read_iter(read_text(&path)?.as_bytes()) {
            // The parser's own error quotes the line, which holds a secret.
            let (name, value) = pair.map_err(|_| {
                anyhow!(
                    "{}: the entry after the first {} is not NAME=value; quote a value that has \
                     spaces",
                    path.display(),
                    variables.len()
                )
            })?;
            variables.insert(name, value);
        }
        let process = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        variables.extend(process.filter(|(_, value)| !value.is_empty()));
        Ok(Self(variables))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    pub fn secret(&self, name: &str) -> Option<Secret> {
        Secret::new(self.get(name)?)
    }
}

/// A file's text, however an editor saved it. A missing file is empty.
pub fn read_text(path: &Path) -> Result<String> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(text::decode(&bytes).replace("\r\n", "\n")),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}
