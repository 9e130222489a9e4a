//! Where a watch gets its bytes. Each kind of source is one file that implements [`Kind`].

mod command;
mod disk;
mod dns;
mod page;
mod ping;
mod push;
mod search;
mod tcp;

use std::{fmt, time::Duration};

use anyhow::{Context, Result};
use async_trait::async_trait;
pub use command::run_command;
use serde::{Deserialize, Serialize};

use super::{
    Input, Options, Pen,
    options::SECRET,
    reading::{Document, Item, Likeness, Wanted},
    rule::Rule,
};
use crate::{
    access,
    app::App,
    browser,
    browser::RenderError,
    capacity::{Lease, Workload},
    domain::Origin,
    errors::{AtKey, bail, ensure},
    text, time,
    time::Millis,
    web,
    web::{FetchError, Reach, Target},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Url(page::Page),
    Tcp(tcp::Port),
    Command(command::Command),
    Push(push::Hook),
    Ping(ping::Ping),
    Dns(dns::Lookup),
    Disk(disk::Disk),
    Search(search::Search),
}

impl Source {
    fn kind(&self) -> &dyn Kind {
        match self {
            Self::Url(it) => it,
            Self::Tcp(it) => it,
            Self::Command(it) => it,
            Self::Push(it) => it,
            Self::Ping(it) => it,
            Self::Dns(it) => it,
            Self::Disk(it) => it,
            Self::Search(it) => it,
        }
    }

    /// Reads a spec's `url`, `command` or `search`. With none, the source stays the `old` one.
    pub fn parse(
        url: Option<&str>,
        command: Option<&str>,
        search: Option<&str>,
        old: Option<&Self>,
    ) -> Result<Self> {
        match (url, command, search) {
            (Some(url), None, None) => Self::at(url.trim(), old).at_key("url"),
            (None, Some(command), None) => Ok(Self::Command(command::Command(command.to_owned()))),
            (None, None, Some(query)) => {
                Ok(Self::Search(search::Search(text::one_line(query, usize::MAX))))
            }
            (None, None, None) => old
                .cloned()
                .context("say what to watch, with url (https://example.org), command or search")
                .at_key("url"),
            _ => bail!(at "url", "give only one of url, command and search"),
        }
    }

    fn at(url: &str, old: Option<&Self>) -> Result<Self> {
        ensure!(
            !url.contains(&format!(":{SECRET}@")),
            "{SECRET} only stands for a password; give the real one"
        );
        // In `dns:8080`, the word is a host.
        let is_a_port =
            |rest: &str| rest.split('/').next().is_some_and(|it| it.parse::<u16>().is_ok());
        let (scheme, rest) = url.split_once(':').filter(|it| !is_a_port(it.1)).unwrap_or((url, ""));
        Ok(match scheme.to_lowercase().as_str() {
            "push" if rest.is_empty() => {
                Self::Push(push::Hook::keeping(old.and_then(|old| old.traits().hook))?)
            }
            "tcp" if rest.starts_with("//") => Self::Tcp(url.parse()?),
            "ping" if !rest.is_empty() => Self::Ping(rest.parse()?),
            "dns" if !rest.is_empty() => Self::Dns(url.parse()?),
            "disk" if url.contains(':') => Self::Disk(rest.parse()?),
            _ => Self::Url(page::Page(web::parse_url(url)?)),
        })
    }

    /// The key that gives it, with its value.
    pub fn written(&self, pen: &mut dyn Pen) -> (&'static str, String) {
        match self {
            Self::Command(it) => ("command", pen.plain(&it.0)),
            Self::Search(it) => ("search", pen.plain(&it.0)),
            Self::Url(it) => ("url", it.written(pen)),
            Self::Tcp(_) | Self::Push(_) | Self::Ping(_) | Self::Dns(_) | Self::Disk(_) => {
                ("url", pen.plain(&self.to_string()))
            }
        }
    }

    pub fn traits(&self) -> Traits<'_> {
        self.kind().traits()
    }

    pub async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        self.kind().fetch(request).await
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}

/// `Display` gives the source as people may see it, without any secret.
#[async_trait]
trait Kind: fmt::Display + Sync {
    fn traits(&self) -> Traits<'_>;

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer>;
}

/// All that the rest of the program knows about a source.
pub struct Traits<'a> {
    /// What to call it in an error, such as "a TCP port".
    pub noun: &'static str,
    /// Where it connects to. This decides whether an owner is asked, and which queue it waits in.
    pub target: Option<Target>,
    pub has_content: bool,
    /// Its content may be HTML, XML or JSON.
    pub is_markup: bool,
    /// It is an HTTP request, with a method, headers and a status.
    pub is_http: bool,
    /// It tells of this machine, outside any sandbox.
    pub reads_the_host: bool,
    pub cost: Cost,
    pub default_rule: Rule,
    /// The time between two checks, unless the watch names one.
    pub interval: Millis,
    /// An address for people to open, which goes with each notice.
    pub link: Option<String>,
    /// The shell command that it runs.
    pub command: Option<&'a str>,
    /// The secret in its address, if it is called and never fetches.
    pub hook: Option<&'a str>,
}

impl Traits<'_> {
    /// Those of a source that makes one request and has no content.
    fn of(noun: &'static str) -> Self {
        Self {
            noun,
            target: None,
            has_content: false,
            is_markup: false,
            is_http: false,
            reads_the_host: false,
            cost: Cost::Request,
            default_rule: Rule::Down,
            interval: 5 * time::MINUTE,
            link: None,
            command: None,
            hook: None,
        }
    }

    /// Those of a source whose content is a document.
    fn of_document(noun: &'static str) -> Self {
        Self { has_content: true, is_markup: true, default_rule: Rule::Changes, ..Self::of(noun) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cost {
    /// One request, which may be made ahead of its time to see whether an outage is shared.
    Request,
    /// It starts a process, so it runs only on its schedule.
    Process,
    /// It uses up one of the day's searches, so it too runs only on its schedule.
    Quota,
    /// It renders a page, and likewise.
    Browser,
    Nothing,
}

/// How a page is to be got.
#[derive(Clone, Copy)]
pub enum Way<'a> {
    Plain,
    /// And then with the browser, if the page seems to need that.
    PlainFirst,
    /// With what its last visit left.
    Browser(Option<&'a browser::Memory>),
}

#[derive(Clone)]
pub struct Request<'a> {
    pub app: &'a App,
    pub origin: &'a Origin,
    pub options: &'a Options,
    /// What the watch's rule needs.
    pub input: Input,
    pub wanted: Wanted,
    pub needs_content: bool,
    /// Whether it says which language and format it wants.
    pub negotiates: bool,
    pub has_owner_reach: bool,
    pub known: CacheValidators,
    /// Of what `select` found when it last did.
    pub likeness: Option<Likeness>,
    pub way: Way<'a>,
    pub workload: Workload,
}

impl Request<'_> {
    async fn reach(&self) -> Result<Reach, NoAnswer> {
        if !self.has_owner_reach {
            return Ok(Reach::default());
        }
        access::reach(self.app, self.origin).await.map_err(NoAnswer::NotAllowed)
    }

    /// The watch's own, or else the source's `usual` one.
    fn timeout(&self, usual: Duration) -> Duration {
        self.options.timeout.map_or(usual, |timeout| time::to_std(timeout.0.0))
    }

    /// For an answer that is plain text.
    fn text(&self, text: String) -> Content {
        let digest = Some(text::digest(&text));
        let is_wanted = self.needs_content && self.known.digest != digest;
        Content {
            found: is_wanted.then(|| Found::Document(Document::plain(text).into())),
            validators: CacheValidators { digest, ..CacheValidators::default() },
        }
    }

    /// For an answer whose content is as before, or is not needed.
    fn nothing_new(&self) -> Content {
        Content { found: None, validators: self.known.clone() }
    }
}

/// How to tell, without parsing it, that a document is the one seen last time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheValidators {
    etag: Option<String>,
    modified: Option<String>,
    digest: Option<u64>,
}

pub struct Answer {
    pub took: Duration,
    pub certified_until: Option<Millis>,
    /// How long the source asks to be left alone.
    pub retry_after: Option<Millis>,
    /// An error if the source answered with a failure, such as HTTP 503.
    pub content: Result<Content>,
    /// Covers the content, if it is a download.
    pub lease: Option<Lease>,
    pub rendering: Option<Rendering>,
}

/// What the browser adds to an answer.
pub struct Rendering {
    pub memory: browser::Memory,
    pub screenshot: Option<Vec<u8>>,
    /// Why the page may be incomplete.
    pub doubt: Option<String>,
}

impl Answer {
    fn new(took: Duration, content: Result<Content>) -> Self {
        Self {
            took,
            certified_until: None,
            retry_after: None,
            content,
            lease: None,
            rendering: None,
        }
    }
}

pub struct Content {
    /// `None` if there is nothing new to read.
    pub found: Option<Found>,
    pub validators: CacheValidators,
}

pub enum Found {
    Document(Box<Document>),
    Items(Vec<Item>),
}

pub enum NoAnswer {
    /// The watch may not make this check at all.
    NotAllowed(anyhow::Error),
    /// Something on this machine kept the check from being made.
    Fault(anyhow::Error),
    Unreachable(anyhow::Error),
    /// The browser reached the page, but a step failed or it never became whole.
    Unready {
        why: String,
        screenshot: Option<Vec<u8>>,
    },
}

impl From<RenderError> for NoAnswer {
    fn from(error: RenderError) -> Self {
        match error {
            RenderError::Fetch(error) => error.into(),
            RenderError::Unready { why, screenshot } => Self::Unready { why, screenshot },
        }
    }
}

impl From<FetchError> for NoAnswer {
    fn from(error: FetchError) -> Self {
        match error {
            FetchError::Refused(_) => Self::NotAllowed(error.into()),
            FetchError::Local(_) => Self::Fault(error.into()),
            FetchError::Failed(error) => Self::Unreachable(error),
        }
    }
}
