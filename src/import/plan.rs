//! The watches that one monitor is to become, and what differs about them.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, bail};
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use crate::{
    domain::{Address, JobId},
    errors,
    jobs::{Definition, Keys, Kind, keys::Spec},
    text,
    time::{self, MINUTE, Millis, SECOND},
    watches::{Watch, Written},
    web::{self, Target},
};

const LONGEST_NAME: usize = 60;
const LONGEST_TAG: usize = 40;
const MOST_TAGS: usize = 20;
/// Without one of these it is no watch at all.
const VITAL_KEYS: [&str; 3] = ["url", "when", "value"];

#[derive(Default)]
pub struct Plan {
    /// Those that all of its watches share.
    keys: Keys,
    /// If it takes several watches: what each adds to the name, and its own keys.
    parts: Vec<(String, Keys)>,
    notes: Vec<String>,
    doubts: Vec<String>,
    pub is_paused: bool,
    pub ignores_certificates: bool,
}

pub struct Carried {
    pub watches: Vec<Planned>,
    /// What differs, and does no harm.
    pub notes: Vec<String>,
    /// Why it could alert wrongly or stay silent wrongly, for which it is paused.
    pub doubts: Vec<String>,
    pub ignores_certificates: bool,
}

pub struct Planned {
    /// Names it from one import to the next.
    pub key: String,
    pub watch: Watch,
    pub is_paused: bool,
    keys: Keys,
}

impl Planned {
    pub fn definition(&self, to: Address) -> Definition {
        let mut keys = self.keys.clone();
        keys.insert("to".to_owned(), to.to_string().into());
        Definition { is_paused: Some(self.is_paused), ..Definition::new(Kind::Watch, keys) }
    }

    /// What it connects to. The system's DNS servers are open to every owner.
    pub fn target(&self) -> Option<Target> {
        let source = self.watch.source.to_string();
        let asks_the_system = source.starts_with("dns:") && !source.starts_with("dns://");
        self.watch.source.traits().target.filter(|_| !asks_the_system)
    }
}

impl Plan {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if value.as_str().is_some_and(clears_a_key) && !VITAL_KEYS.contains(&key) {
            return self.doubt(format!("it has no `{key}`, since that cannot be {value}"));
        }
        self.keys.insert(key.to_owned(), value);
    }

    pub fn rule(&mut self, when: &str, value: impl Into<String>) {
        self.set("when", when);
        self.set("value", value.into());
    }

    /// Adds a watch that has these keys beside the shared ones. The first keeps the plain name.
    pub fn part(&mut self, label: impl Into<String>, keys: &[(&str, &str)]) {
        let keys = keys.iter().map(|(key, value)| ((*key).to_owned(), (*value).into()));
        self.parts.push((label.into(), keys.collect()));
    }

    pub fn count_parts(&self) -> usize {
        self.parts.len()
    }

    pub fn note(&mut self, note: impl AsRef<str>) {
        add_once(&mut self.notes, note.as_ref());
    }

    pub fn doubt(&mut self, doubt: impl AsRef<str>) {
        add_once(&mut self.doubts, doubt.as_ref());
    }

    /// Its error does not repeat the address, which may hold a password.
    pub fn web_address(&mut self, text: &str) -> Result<Url> {
        let url = web::parse_url(text).ok().context("it has no valid http or https address")?;
        self.set("url", url.as_str());
        Ok(url)
    }

    /// Sets a length of time that cannot be under `least`, and returns what it has set.
    pub fn interval(&mut self, key: &str, seconds: f64, least: Millis) -> Millis {
        let length = millis(seconds);
        if length < least {
            let [from, to] = [length.max(0), least].map(written);
            self.note(format!(
                "`{key}` is raised from {from} to {to}, which is schedule.min_interval"
            ));
        }
        self.set(key, written(length.max(least)));
        length.max(least)
    }

    pub fn timeout(&mut self, seconds: f64) {
        let length = millis(seconds).clamp(100, 5 * MINUTE);
        if length != millis(seconds) {
            self.note(format!(
                "its timeout is {}, and was {seconds}s",
                time::show_duration(length)
            ));
        }
        self.set("timeout", written(length));
    }

    /// Of two with one name, the later counts.
    pub fn headers(&mut self, all: impl IntoIterator<Item = (String, String)>) {
        let tidy = |(name, value): (String, String)| (name.trim().to_lowercase(), value);
        let mut kept = Keys::new();
        for (name, value) in all.into_iter().map(tidy).collect::<BTreeMap<_, _>>() {
            let value = value.trim();
            if name.parse::<HeaderName>().is_err() {
                self.doubt("a header whose name is not one word is left out");
            } else if name == "content-length" || value.is_empty() {
                self.note(format!("the header {name} is left out"));
            } else if name == "host" || !value.is_ascii() || HeaderValue::from_str(value).is_err() {
                self.doubt(format!("the header {name} is left out, since Lapwing cannot send it"));
            } else {
                kept.insert(name, value.into());
            }
        }
        if !kept.is_empty() {
            self.set("headers", kept);
        }
    }

    /// With a body and no method, a watch would POST.
    pub fn method_and_body(&mut self, method: Option<&str>, body: Option<&str>) {
        let method = method.unwrap_or("GET").to_uppercase();
        if method != "GET" || body.is_some() {
            self.set("method", method);
        }
        if let Some(body) = body {
            self.set("body", body);
        }
    }

    pub fn tags(&mut self, names: impl IntoIterator<Item = String>) {
        let mut tags = Vec::new();
        for name in names.into_iter().filter(|name| !name.trim().is_empty()) {
            let tag = tag(&name);
            if tag != name.trim().to_lowercase() {
                self.note(format!("the tag `{name}` is `{tag}` here"));
            }
            add_once(&mut tags, &tag);
        }
        if tags.len() > MOST_TAGS {
            let rest = tags.split_off(MOST_TAGS).join(", ");
            self.note(format!("a watch has {MOST_TAGS} tags at most, so it lacks {rest}"));
        }
        if !tags.is_empty() {
            self.set("tags", tags);
        }
    }

    /// `taken` are the names of the watches so far, in lower case.
    pub fn finish(mut self, name: &str, key: &str, taken: &mut HashSet<String>) -> Result<Carried> {
        let mut parts = std::mem::take(&mut self.parts);
        if parts.is_empty() {
            parts.push(<_>::default());
        }
        let mut watches = Vec::new();
        for (at, (label, own)) in parts.into_iter().enumerate() {
            let mut keys = self.keys.clone();
            keys.extend(own);
            let watch = self.fit(&mut keys)?;
            let suffix = if at == 0 { String::new() } else { format!(" ({label})") };
            keys.insert("name".to_owned(), self.free_name(name, &suffix, taken).into());
            watches.push(Planned { key: format!("{key} {label}"), watch, keys, is_paused: false });
        }
        let Self { notes, doubts, is_paused, ignores_certificates, .. } = self;
        watches.iter_mut().for_each(|it| it.is_paused = is_paused || !doubts.is_empty());
        Ok(Carried { watches, notes, doubts, ignores_certificates })
    }

    /// Takes out each key that a watch would be refused for.
    fn fit(&mut self, keys: &mut Keys) -> Result<Watch> {
        loop {
            let why = match resolve(keys.clone()) {
                Ok(watch) => return Ok(watch),
                Err(why) => why,
            };
            match errors::key_of(&why) {
                Some(key) if !VITAL_KEYS.contains(&key) && keys.remove(key).is_some() => {
                    let why = format!("{why:#}");
                    let cause = why.split("; write").next().unwrap_or_default();
                    let cause = cause.trim_start_matches(&format!("{key}: "));
                    self.doubt(format!("its `{key}` is left out: {cause}"));
                }
                _ => return Err(why),
            }
        }
    }

    fn free_name(&mut self, name: &str, suffix: &str, taken: &mut HashSet<String>) -> String {
        let whole = text::one_line(name, usize::MAX);
        let mut ending = suffix.to_owned();
        for number in 2.. {
            let room = LONGEST_NAME.saturating_sub(ending.chars().count() + 1);
            let is_long = whole.chars().count() > room + 1;
            let name = if is_long { text::clip(&whole, room) } else { whole.clone() } + &ending;
            if taken.insert(name.to_lowercase()) {
                if is_long {
                    self.note(format!("its name is shortened from {whole}"));
                }
                return name;
            }
            self.note("its name is numbered, since another has the same");
            ending = format!("{suffix} ({number})");
        }
        whole
    }
}

fn add_once(all: &mut Vec<String>, text: &str) {
    let text = text::one_line(text, 400);
    if !all.contains(&text) {
        all.push(text);
    }
}

fn resolve(keys: Keys) -> Result<Watch> {
    let Spec::Watch(spec) = Kind::Watch.spec(keys, &[])? else { bail!("it is not a watch") };
    spec.resolve_whole(None)
}

/// Whether a watch can have this `select`.
pub fn is_a_selector(select: &str) -> bool {
    let keys = [("url", "example.org"), ("select", select)];
    resolve(keys.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect()).is_ok()
}

pub fn clears_a_key(value: &str) -> bool {
    Written::<String>::new(value).text().is_none()
}

/// The nearest tag that a watch can have.
pub fn tag(name: &str) -> String {
    let plain = name.replace([',', '[', ']', '"', '\\', '#'], " ").to_lowercase();
    let plain = text::one_line(&plain, usize::MAX);
    let is_taken = plain == "all" || clears_a_key(&plain) || plain.parse::<JobId>().is_ok();
    let tag = if is_taken { format!("tag {plain}") } else { plain };
    tag.chars().take(LONGEST_TAG).collect::<String>().trim().to_owned()
}

/// A name for what has none. It leaves out the parts of an address that hold secrets.
pub fn name_of(address: &str) -> Option<String> {
    let url = web::parse_url(address).ok()?;
    Some(format!("{}{}", url.host_str()?, url.path().trim_end_matches('/')))
}

pub fn millis(seconds: f64) -> Millis {
    (seconds * 1000.0).round() as Millis
}

/// In a unit that no key takes for a step of the calendar.
pub fn written(length: Millis) -> String {
    if length % SECOND == 0 { format!("{}s", length / SECOND) } else { format!("{length}ms") }
}

/// With three decimals, its point could be taken for a thousands mark.
pub fn written_number(number: f64) -> String {
    let text = number.to_string();
    let has_three = text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
    if has_three { text + "0" } else { text }
}

/// A regex for a text, in lines whose spaces have been tidied.
pub fn literal(text: &str) -> String {
    let regex = regex::escape(&text::one_line(text, usize::MAX));
    // `/…/i` would be read as a regex with a flag.
    if regex.starts_with('/') { format!("(?:{regex})") } else { regex }
}
