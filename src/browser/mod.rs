//! Pages as the user's Chromium or Chrome shows them.
//!
//! `process` starts the browser and ends it, and `cdp` talks to it. Each visit has a `tab` with a
//! profile and a `proxy` of its own, where a `driver` takes the steps and waits until the page is `ready`.

mod capture;
mod cdp;
mod cookies;
mod driver;
mod process;
mod program;
mod proxy;
mod queue;
mod ready;
mod requests;
mod steps;
mod tab;
mod traffic;
mod visit;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Result;
pub use program::find;
use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
pub use steps::Step;
use tokio::sync::Mutex;
use url::Url;

use self::{cookies::Cookie, process::Chromium, queue::Queue};
use crate::{
    config::{Config, Home},
    sandbox::Jail,
    web::{self, FetchError, Page, Reach, Web},
};

pub const PAGES_AT_ONCE: usize = 2;
pub const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// The name of a screenshot's file.
pub const SCREENSHOT: &str = "screenshot.jpg";

/// No process runs until a page is asked for.
pub struct Browser {
    home: Home,
    web: Arc<Web>,
    running: Mutex<Option<Arc<Chromium>>>,
    queue: Queue,
}

pub struct Visit<'a> {
    pub url: &'a Url,
    pub reach: &'a Reach,
    /// It counts against the members' quota.
    pub is_members: bool,
    /// These go only to the origin of `url`.
    pub headers: HeaderMap,
    pub steps: &'a [Step],
    /// The CSS selector or XPath of what to wait for.
    pub wanted: Option<&'a str>,
    pub takes_screenshot: bool,
    /// For loading, the steps and the wait together.
    pub timeout: Duration,
    /// `None` on a first visit.
    pub memory: Option<&'a Memory>,
}

/// What one visit leaves for the next. A watch stores it as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    cookies: Vec<Cookie>,
    /// The page's requests that failed or never ended, and that it was taken to be whole without.
    dispensable: Vec<String>,
    /// Those that were answered. If one of them is refused, the page lacks something.
    answered: Vec<String>,
    /// It had text, and no placeholder.
    was_filled: bool,
    /// How many of the first steps cookies can make needless: those up to the last that set one or signed in.
    skippable: usize,
    /// The selectors of the steps whose text is blanked where the page repeats it.
    password_fields: BTreeSet<String>,
}

pub struct Rendered {
    /// Its body is the HTML as the scripts have left it.
    pub page: Page,
    /// Until the page last changed.
    pub took: Duration,
    /// A JPEG.
    pub screenshot: Option<Vec<u8>>,
    pub memory: Memory,
    /// Why the page may be incomplete.
    pub doubt: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error(transparent)]
    Fetch(#[from] FetchError),
    /// The page was reached, but a step failed or it never became whole.
    #[error("{why}")]
    Unready { why: String, screenshot: Option<Vec<u8>> },
}

impl From<anyhow::Error> for RenderError {
    fn from(error: anyhow::Error) -> Self {
        Self::Fetch(error.into())
    }
}

impl<'a> Visit<'a> {
    pub fn to(url: &'a Url, reach: &'a Reach, is_members: bool) -> Self {
        Self {
            url,
            reach,
            is_members,
            headers: HeaderMap::new(),
            steps: &[],
            wanted: None,
            takes_screenshot: false,
            timeout: USUAL_TIMEOUT,
            memory: None,
        }
    }
}

impl Browser {
    pub fn new(home: Home, web: Arc<Web>) -> Self {
        Self { home, web, running: Mutex::default(), queue: Queue::default() }
    }

    pub async fn render(
        &self,
        config: &Arc<Config>,
        mut visit: Visit<'_>,
    ) -> Result<Rendered, RenderError> {
        visit.headers.extend(web::sendable_tokens(config, visit.url, visit.reach).await?);
        find(config).map_err(local)?;
        let _place = self.queue.enter(visit.is_members).await.map_err(local)?;
        let mut is_second_try = false;
        loop {
            let chromium = self.running(config).await.map_err(local)?;
            let outcome = Box::pin(visit::make(&chromium, &self.web, config, &visit)).await;
            match (outcome, chromium.cdp.why_ended()) {
                // Another page may have brought the browser down.
                (Err(_), Some(_)) if !is_second_try => is_second_try = true,
                (Err(_), Some(why)) => return Err(FetchError::Local(why.to_owned()).into()),
                (outcome, _) => return outcome,
            }
        }
    }

    /// Starts the browser, and returns its version and the sandbox that it runs in.
    pub async fn try_out(&self, config: &Config) -> Result<(String, Jail)> {
        let chromium = self.running(config).await?;
        Ok((chromium.version.product.clone(), chromium.jail))
    }

    async fn running(&self, config: &Config) -> Result<Arc<Chromium>> {
        let program = find(config)?;
        let mut running = self.running.lock().await;
        running.take_if(|it| it.cdp.why_ended().is_some() || it.program != program);
        Ok(match &*running {
            Some(chromium) => chromium.clone(),
            None => running.insert(Chromium::start(&self.home, config, program).await?).clone(),
        })
    }

    pub async fn stop(&self) {
        if let Some(chromium) = self.running.lock().await.take() {
            chromium.stop().await;
        }
    }
}

fn local(error: anyhow::Error) -> FetchError {
    FetchError::Local(format!("{error:#}"))
}
