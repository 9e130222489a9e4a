//! Looking at a watch's source, politely.

use std::time::{Duration, Instant};

use anyhow::Result;
use reqwest::{
    StatusCode,
    header::{IF_MODIFIED_SINCE, IF_NONE_MATCH},
};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use url::Url;

use super::{
    extract::{Extract, Extracted},
    rules::{Check, Seen},
};
use crate::{
    access,
    app::App,
    config::redact,
    domain::{Origin, Source, Watch},
    errors::{bail, ensure},
    sandbox,
    sandbox::{Exit, Ran},
    sync::KeyedSemaphore,
    text, time, web,
    web::{Fetch, FetchError, Page, Reach},
};

const FOR_EACH_HOST: usize = 4;
const COMMAND_DEADLINE: Duration = Duration::from_secs(120);

static AT_ONCE: Semaphore = Semaphore::const_new(64);
static HOSTS: KeyedSemaphore<String> = KeyedSemaphore::new(FOR_EACH_HOST);

/// How to tell, without parsing it, that a document is the one seen last time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CacheValidators {
    etag: Option<String>,
    modified: Option<String>,
    digest: Option<u64>,
}

pub struct Probe<'a> {
    app: &'a App,
    origin: &'a Origin,
    watch: &'a Watch,
    /// Those of the last check going in, and of this one coming out.
    pub marks: CacheValidators,
    /// Set to `Some` to be given hints about selectors.
    pub hints: Option<String>,
    took: Option<Duration>,
    certified_until: Option<time::Millis>,
}

impl<'a> Probe<'a> {
    pub fn new(app: &'a App, origin: &'a Origin, watch: &'a Watch, marks: CacheValidators) -> Self {
        Self { app, origin, watch, marks, hints: None, took: None, certified_until: None }
    }

    /// Fails only if the watch may not look at all. The source's own failures are findings.
    pub async fn look(&mut self) -> Result<Check> {
        let host = match &self.watch.source {
            Source::Url(url) => url.authority(),
            Source::Tcp { host, .. } => host,
            Source::Command(_) | Source::Push(_) => "",
        };
        let line = HOSTS.of(host.to_owned());
        let _turn = (line.acquire().await?, AT_ONCE.acquire().await?);
        let at = time::now();
        let began = Instant::now();
        let seen: Result<Seen, FetchError> = match &self.watch.source {
            Source::Url(url) => self.page(url).await,
            Source::Push(_) => Ok(Seen::Failed("its call is overdue".to_owned())),
            Source::Tcp { host, port } => self
                .app
                .web
                .tcp_connect(host, *port, &self.reach().await?)
                .await
                .map(|()| Seen::Same),
            Source::Command(command) => {
                let ran = run(self.app, self.origin, self.watch, command).await?;
                self.took = Some(began.elapsed());
                self.output(ran).await.map_err(Into::into)
            }
        };
        let seen = match seen {
            Ok(seen) => seen,
            Err(refusal @ FetchError::Refused(_)) => return Err(refusal.into()),
            Err(_) if self.took.is_none() && self.is_cut_off() => Seen::Unknown,
            Err(error) => Seen::Failed(redact(&format!("{error:#}"))),
        };
        let took = time::from_std(self.took.unwrap_or_else(|| began.elapsed()));
        Ok(Check { at, took, seen, certified_until: self.certified_until })
    }

    /// Whether it is this machine that has lost the internet, rather than the source.
    fn is_cut_off(&self) -> bool {
        let address = self.watch.source.to_string().replacen("tcp:", "http:", 1).parse();
        self.app.health.seems_offline() && address.is_ok_and(|url| !web::is_local(&url))
    }

    async fn reach(&self) -> Result<Reach> {
        if self.watch.vouched {
            access::reach(self.app, self.origin).await
        } else {
            Ok(Reach::default())
        }
    }

    async fn page(&mut self, url: &Url) -> Result<Seen, FetchError> {
        let reach = self.reach().await?;
        let began = Instant::now();
        let mut fetch = Fetch::get(url, &reach);
        for (name, mark) in
            [(IF_NONE_MATCH, &self.marks.etag), (IF_MODIFIED_SINCE, &self.marks.modified)]
        {
            fetch.headers.extend(mark.as_ref().and_then(|mark| Some((name, mark.parse().ok()?))));
        }
        let page = self.app.web.fetch(&self.app.config(), fetch).await?;
        self.took = Some(began.elapsed());
        self.certified_until = page.certified_until;
        if page.status == StatusCode::NOT_MODIFIED {
            return Ok(Seen::Same);
        }
        ensure!(page.header("cf-mitigated").is_none(), "HTTP {}, a bot challenge", page.status);
        ensure!(page.status.is_success(), "HTTP {}", page.status);
        if !self.watch.rule.reads_content() && self.watch.select.is_none() {
            return Ok(Seen::Same);
        }
        ensure!(!page.body.trim_ascii().is_empty(), "the page is empty");
        let seen = self.read_page(&page).await?;
        let mark = |name| page.header(name).map(|mark| text::clip(mark, 300));
        self.marks.etag = mark("etag");
        self.marks.modified = mark("last-modified");
        Ok(seen)
    }

    async fn read_page(&mut self, page: &Page) -> Result<Seen> {
        let digest = text::digest(&page.body);
        if self.marks.digest == Some(digest) {
            return Ok(Seen::Same);
        }
        // XML names its own encoding, which the feed parser wants to apply itself.
        let document = match page.body.trim_ascii_start() {
            _ if page.is_binary() => format!("{} bytes, digest {digest:x}", page.body.len()).into(),
            xml if xml.starts_with(b"<?xml") => xml.to_vec(),
            _ => page.text().into_bytes(),
        };
        self.read(&document, digest, page.is_html(), Some(page.url.to_string())).await
    }

    async fn output(&mut self, ran: Ran) -> Result<Seen> {
        let said = [ran.stdout.trim_end(), ran.stderr.trim_end()].join("\n");
        let complaint = text::head_and_tail(said.trim(), 400);
        let reads_content = self.watch.rule.reads_content();
        let document = match ran.exit {
            Exit::TimedOut => bail!("the command timed out"),
            Exit::Code(0) if !reads_content => return Ok(Seen::Same),
            Exit::Code(0) if !ran.stdout.trim().is_empty() => ran.stdout,
            Exit::Code(0) => said,
            // The shell could not run it, or a status is no figure or field to read.
            Exit::Code(code)
                if code >= 126 || !self.watch.rule.reads_words() || self.watch.select.is_some() =>
            {
                bail!("exit code {code}\n{complaint}")
            }
            Exit::Code(code) => format!("{said}\n[exit code {code}]"),
        };
        let document = redact(&document);
        match text::digest(&document) {
            digest if self.marks.digest == Some(digest) => Ok(Seen::Same),
            digest => self.read(document.as_bytes(), digest, false, None).await,
        }
    }

    pub async fn read(
        &mut self,
        document: &[u8],
        digest: u64,
        is_html: bool,
        url: Option<String>,
    ) -> Result<Seen> {
        let select = self.watch.select.clone();
        let ignore = self.watch.ignore.clone();
        let extract = Extract { select, ignore, is_html, url, suggest: self.hints.is_some() };
        let Extracted { reading, hints } = sandbox::isolated(&extract, document).await?;
        self.marks.digest = Some(digest);
        self.hints = self.hints.take().map(|_| hints);
        Ok(Seen::Content(reading))
    }
}

/// Runs a watch's check or its fix, as `exec` would.
pub async fn run(app: &App, origin: &Origin, watch: &Watch, command: &str) -> Result<Ran> {
    let shell = access::shell(app, origin, watch.host, COMMAND_DEADLINE).await?;
    ensure!(
        !access::needs_approval(&app.store, &shell, command).await?,
        "its command runs outside the sandbox, and no owner has always allowed it; update the \
         watch to be asked again"
    );
    shell.run(command, "").await
}
