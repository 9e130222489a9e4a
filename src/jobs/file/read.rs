//! Reading a file's entries, with the line of each key.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::variables::expand;
use crate::{
    errors::{AtKey, bail},
    jobs::{Definition, Keys, Kind, keys},
    text,
};

const TOP_KEYS: [&str; 4] = ["watch", "schedule", "to", "file"];

pub struct JobFile {
    /// What it calls itself, so that it is the same file wherever it lies.
    pub name: Option<String>,
    pub entries: Vec<Entry>,
}

/// One job, with its variables not yet read.
pub struct Entry {
    pub kind: Kind,
    pub keys: Keys,
    pub line: usize,
    lines: HashMap<String, usize>,
}

/// Where each line ends.
struct Lines(Vec<usize>);

impl Lines {
    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|end| *end < offset) + 1
    }
}

impl JobFile {
    pub fn parse(source: &str) -> Result<Self> {
        let lines = Lines(source.match_indices('\n').map(|(at, _)| at).collect());
        // The parser's whole error quotes the line, which may hold a secret.
        let table = DeTable::parse(source).map_err(|error| {
            let line = lines.at(error.span().map_or(0, |span| span.start));
            let advice = advice(source.lines().nth(line - 1).unwrap_or_default(), error.message());
            let key = error.span().and_then(|span| source.get(span));
            match key.filter(|_| error.message() == "duplicate key" && advice.is_empty()) {
                Some(key) => anyhow!("line {line}: `{key}` is given twice; take one out"),
                None => anyhow!("line {line}: {}{advice}", error.message().trim()),
            }
        })?;
        let mut file = Self { name: None, entries: Vec::new() };
        let mut to = None;
        for (key, value) in table.get_ref() {
            let line = lines.at(key.span().start);
            match (&**key.get_ref(), value.get_ref()) {
                ("to", DeValue::String(address)) => to = Some((address.to_string(), line)),
                ("file", DeValue::String(name)) => file.name = Some(name.to_string()),
                (key @ ("to" | "file"), _) => {
                    bail!("line {line}: `{key}` takes one text, in quotes")
                }
                ("watch", _) => file.entries.extend(entries(Kind::Watch, value, &lines)?),
                ("schedule", _) => file.entries.extend(entries(Kind::Schedule, value, &lines)?),
                (key, _) => {
                    let meant = text::nearest(&key.to_lowercase(), TOP_KEYS);
                    let advice = meant.map_or(
                        "a job's keys go under [[watch]] or [[schedule]]".to_owned(),
                        |meant| format!("did you mean `{meant}`?"),
                    );
                    bail!("line {line}: `{key}` is not a key of the file; {advice}")
                }
            }
        }
        file.entries.sort_by_key(|entry| entry.line);
        for entry in file.entries.iter_mut().filter(|entry| !entry.keys.contains_key("to")) {
            entry.keys.extend(to.clone().map(|(to, _)| ("to".to_owned(), to.into())));
            entry.lines.extend(to.as_ref().map(|(_, line)| ("to".to_owned(), *line)));
        }
        Ok(file)
    }
}

fn advice(line: &str, message: &str) -> &'static str {
    let value = line.split_once('=').map_or("", |(_, value)| value.trim());
    if value.starts_with(['“', '”', '‘', '’']) || value.ends_with(['“', '”', '’']) {
        "; its quotes are curly, and need to be straight ones"
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{202f}', '\u{feff}']) {
        "; it has a no-break space or an invisible one, which needs to be a plain one"
    } else if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|mark| line.starts_with(mark)) {
        "; it is a mark of a merge conflict, which needs to be resolved"
    } else if message.contains("escape") || message.contains("unicode") {
        "; put a text with backslashes in single quotes"
    } else if message.contains("duplicate") && line.trim_start().starts_with('[') {
        "; each job starts with two brackets, as in [[watch]]"
    } else {
        ""
    }
}

fn entries(kind: Kind, value: &Spanned<DeValue<'_>>, lines: &Lines) -> Result<Vec<Entry>> {
    let entry = |value: &Spanned<DeValue<'_>>| {
        let line = lines.at(value.span().start);
        let DeValue::Table(table) = value.get_ref() else {
            bail!(
                "line {line}: write [[{kind}]] on a line of its own, and the job's keys below it"
            );
        };
        let line_of = |key: &Spanned<_>| lines.at(key.span().start);
        if let Some((key, _)) = table.get_key_value("file") {
            bail!("line {}: `file` is the whole file's key; move it to the top", line_of(key));
        }
        if let Some((head, headers)) = table.get_key_value("headers")
            && let DeValue::Table(headers) = headers.get_ref()
            && let Some(key) =
                headers.keys().find(|key| line_of(key) > line_of(head) && kind.has(key.get_ref()))
        {
            bail!(
                "line {}: `{key}` would be sent as a header; move it above line {}, or write it \
                 with a capital if it is one",
                line_of(key),
                line_of(head)
            );
        }
        Ok(Entry {
            kind,
            keys: json_table(table),
            line,
            lines: table.keys().map(|key| (key.to_string(), line_of(key))).collect(),
        })
    };
    match value.get_ref() {
        DeValue::Array(all) => all.iter().map(entry).collect(),
        _ => Ok(vec![entry(value)?]),
    }
}

fn json_table(table: &DeTable<'_>) -> Keys {
    table.iter().map(|(key, value)| (key.to_string(), json(value.get_ref()))).collect()
}

fn json(value: &DeValue<'_>) -> Value {
    let number = |text: String| text.parse().map_or(Value::String(text), Value::Number);
    match value {
        DeValue::String(text) => text.to_string().into(),
        DeValue::Integer(it) => number(it.to_string()),
        DeValue::Float(it) => number(it.to_string()),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(moment) => moment.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| json(item.get_ref())).collect(),
        DeValue::Table(table) => json_table(table).into(),
    }
}

/// Digests of the texts that came from variables, each with the way that the file writes it.
pub type Templates = Vec<(u64, String)>;

impl Entry {
    /// That of `key`, or else of the entry's head.
    pub fn line_of(&self, key: Option<&str>) -> usize {
        key.and_then(|key| self.lines.get(key).copied()).unwrap_or(self.line)
    }

    pub fn define(
        &self,
        mut value_of: impl FnMut(&str) -> Result<String>,
    ) -> Result<(Definition, Templates)> {
        let mut keys = self.keys.clone();
        let mut templates = Templates::new();
        for (key, value) in &mut keys {
            expand_all(value, &mut value_of, &mut templates).at_key(key)?;
        }
        let mut take = |key| keys.remove(key).map(|value| keys::as_text(&value));
        let id = take("id").map(|id| id.parse().context("`id` is a job's number"));
        let maker = take("maker").map(|maker| maker.parse());
        let made_in = take("made_in").map(|address| address.parse());
        let is_paused = match take("state").map(|state| state.to_lowercase()).as_deref() {
            None => None,
            Some("active") => Some(false),
            Some("paused") => Some(true),
            Some(_) => bail!(at "state", "`state` is \"active\" or \"paused\""),
        };
        let is_public = match take("reach").as_deref() {
            None => false,
            Some("public") => true,
            Some(_) => bail!(at "reach", "`reach` is \"public\", or is left out"),
        };
        if keys.contains_key("paused") {
            bail!(at "paused", "`paused` is not a key; write state = \"paused\"");
        }
        let definition = Definition {
            id: id.transpose().at_key("id")?,
            maker: maker.transpose().at_key("maker")?,
            made_in: made_in.transpose().at_key("made_in")?,
            is_paused,
            is_public,
            ..Definition::new(self.kind, keys)
        };
        Ok((definition, templates))
    }
}

fn expand_all(
    value: &mut Value,
    value_of: &mut dyn FnMut(&str) -> Result<String>,
    templates: &mut Templates,
) -> Result<()> {
    let inner: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        Value::String(template) => {
            let mut has_variables = false;
            let expanded = expand(template, |name| {
                has_variables = true;
                value_of(name)
            })?;
            if has_variables {
                templates.push((text::digest(expanded.trim()), template.trim().to_owned()));
            }
            *template = expanded;
            Vec::new()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    };
    inner.into_iter().try_for_each(|value| expand_all(value, value_of, templates))
}
