//! Opening a page, taking the steps on it and waiting until it is ready, all by one deadline.

use std::{
    collections::BTreeSet,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout_at};

use super::{
    Step, cookies,
    cookies::Cookie,
    ready::{Look, State},
    requests::Requests,
    steps,
    traffic::Traffic,
};
use crate::{sync::lock, web, web::FetchError};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A look that began before the deadline may end this long after it.
const GRACE: Duration = Duration::from_secs(2);
/// A first visit takes a request that has gone unanswered for this long to be one that always does.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);

pub struct Driver<'a> {
    requests: &'a Requests<'a>,
    traffic: &'a Mutex<Traffic>,
    pub began: Instant,
    /// When the page was last opened or acted on.
    acted: Instant,
    /// The digest of its text, and since when it has been that.
    text: (i32, Instant),
    /// The selectors of the steps that have filled a password field.
    pub password_fields: BTreeSet<String>,
    /// As they were before the last step.
    cookies: Option<Vec<Cookie>>,
    /// A password has been typed, and no step has sent it yet.
    holds_a_password: bool,
    /// See `Memory::skippable`.
    pub skippable: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Field {
    Absent,
    NotForText,
    NoSuchOption,
    Chosen,
    Text,
    Password,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Aim {
    Absent,
    Clicked,
    At { x: f64, y: f64 },
}

impl<'a> Driver<'a> {
    pub fn new(requests: &'a Requests<'a>, traffic: &'a Mutex<Traffic>) -> Self {
        let now = Instant::now();
        Self {
            requests,
            traffic,
            began: now,
            acted: now,
            text: (0, now),
            password_fields: requests
                .visit
                .memory
                .map(|it| it.password_fields.clone())
                .unwrap_or_default(),
            cookies: None,
            holds_a_password: false,
            skippable: requests.visit.memory.map_or(0, |it| it.skippable),
        }
    }

    pub async fn open(&mut self) -> Result<(), FetchError> {
        let Requests { tab, gate, visit, distrusted } = self.requests;
        loop {
            let silent = || format!("no complete answer within {}", self.limit());
            let opening = timeout_at(self.deadline().into(), tab.go_to(visit.url));
            let error = opening.await.ok().with_context(silent)??;
            self.acted = Instant::now();
            let (url, has_answer) = {
                let traffic = lock(self.traffic);
                (traffic.url.clone(), matches!(traffic.document, Some(Ok(_))))
            };
            if let Some(failure) = gate.take_failure(&url).filter(|_| error.is_some()) {
                return Err(failure);
            }
            match error.as_deref() {
                Some(error)
                    if error.contains("ERR_CERT_") && !lock(distrusted).contains(&url.origin()) =>
                {
                    lock(distrusted).push(url.origin());
                }
                Some("net::ERR_ABORTED") => return Err(anyhow!("{NO_PAGE}").into()),
                Some(error) if !has_answer && !error.contains("HTTP_RESPONSE_CODE") => {
                    return Err(anyhow!("the browser could not open it ({error})").into());
                }
                Some(_) | None => return Ok(()),
            }
        }
    }

    /// With cookies from an earlier visit, the first steps may have nothing to do. This is how many.
    pub async fn steps_to_skip(&mut self) -> Result<usize> {
        let visit = self.requests.visit;
        loop {
            let look = self.look().await?;
            if look.has_settled() {
                for (at, step) in steps::entrances(visit.steps) {
                    if self.call("shows", json!([step.selector()])).await? == Some(true) {
                        return Ok(at);
                    }
                }
            }
            if look.is_ready() || look.left.is_zero() {
                return Ok(visit.steps.len());
            }
        }
    }

    /// `at` is the number of steps before it.
    pub async fn take(&mut self, at: usize, step: &Step) -> Result<()> {
        loop {
            let look = self.look().await?;
            // A button does nothing until its script has come.
            if look.has_settled() || look.left.is_zero() {
                self.note_cookies(at).await?;
                if step.submits() {
                    lock(self.traffic).forget_refusals();
                }
                if self.try_to(step).await? {
                    break;
                } else if step.is_optional() {
                    return Ok(());
                }
            }
            if look.is_hopeless() || look.left.is_zero() {
                bail!("the page shows no such element");
            }
        }
        if !matches!(step, Step::Wait { .. }) {
            self.text.1 = Instant::now();
        }
        if step.submits() {
            self.acted = Instant::now();
            if std::mem::take(&mut self.holds_a_password) {
                self.skippable = self.skippable.max(at + 1);
            }
        }
        Ok(())
    }

    /// Returns the cookies as they are after the first `steps`.
    pub async fn note_cookies(&mut self, steps: usize) -> Result<Vec<Cookie>> {
        let now = self.requests.tab.cookies().await?;
        if self.cookies.replace(now.clone()).is_some_and(|it| cookies::have_changed(&it, &now)) {
            self.skippable = self.skippable.max(steps);
        }
        Ok(now)
    }

    /// Whether a password field that a step has filled is still on the page.
    pub async fn asks_for_a_password(&self) -> Result<bool> {
        let fields = self.password_fields.iter().map(|it| format!(":is({it})[type=password i]"));
        let fields = fields.collect::<Vec<_>>().join(",");
        Ok(!fields.is_empty() && self.call("shows", json!([fields])).await? == Some(true))
    }

    /// False if its element is not there yet.
    async fn try_to(&mut self, step: &Step) -> Result<bool> {
        let tab = self.requests.tab;
        match step {
            Step::Wait { wait } => Ok(self.call("shows", json!([wait])).await? == Some(true)),
            Step::Click { click, .. } => match self.call("aim", json!([click])).await? {
                None | Some(Aim::Absent) => Ok(false),
                Some(Aim::Clicked) => Ok(true),
                Some(Aim::At { x, y }) => self.in_time(tab.click_at(x, y)).await.map(|()| true),
            },
            Step::Fill { fill, text } => {
                let text = text.trim_end_matches('\n');
                match self.call("enter", json!([fill, text])).await? {
                    None | Some(Field::Absent) => return Ok(false),
                    Some(Field::NotForText) => bail!("that is not a field that takes text"),
                    Some(Field::NoSuchOption) => bail!("the list has no such option"),
                    Some(Field::Chosen) => return Ok(true),
                    Some(Field::Password) => {
                        self.password_fields.insert(fill.clone());
                        self.holds_a_password = true;
                    }
                    Some(Field::Text) => {}
                }
                self.in_time(tab.ask::<IgnoredAny>("Input.insertText", json!({ "text": text })))
                    .await?;
                if step.submits() {
                    self.in_time(tab.press_enter()).await?;
                }
                Ok(true)
            }
        }
    }

    pub async fn until_ready(&mut self) -> Result<State> {
        loop {
            let look = self.look().await?;
            if look.is_ready() {
                return Ok(look.state);
            }
            if look.left.is_zero() {
                let cause =
                    self.awaited().map(|it| format!(", and waited for {it}")).unwrap_or_default();
                bail!(
                    "the page was still loading after {}{cause}; if it is only slow, raise timeout",
                    self.limit()
                );
            }
        }
    }

    async fn look(&mut self) -> Result<Look> {
        sleep(LOOK_EVERY).await;
        let question = json!([self.requests.visit.wanted, web::MOUNTS, web::PLACEHOLDER]);
        let mut state: State = self.call("state", question).await?.unwrap_or_default();
        state.is_lacking |=
            state.has_placeholder && self.requests.visit.memory.is_some_and(|it| it.was_filled);
        if state.digest != self.text.0 {
            self.text = (state.digest, Instant::now());
        }
        Ok(Look {
            state,
            awaits_a_request: self.awaited().is_some(),
            still_for: self.last_change().elapsed(),
            waited: self.acted.elapsed(),
            left: self.deadline().saturating_duration_since(Instant::now()),
        })
    }

    fn awaited(&self) -> Option<String> {
        let visit = self.requests.visit;
        let (dispensable, patience) = match visit.memory {
            Some(memory) => (&memory.dispensable[..], Duration::MAX),
            None => (&[][..], FIRST_PATIENCE.min(visit.timeout / 2)),
        };
        lock(self.traffic).awaited(dispensable, patience)
    }

    pub fn last_change(&self) -> Instant {
        lock(self.traffic).last_active.max(self.text.1)
    }

    async fn call<T: DeserializeOwned>(
        &self,
        function: &str,
        arguments: Value,
    ) -> Result<Option<T>> {
        self.in_time(self.requests.tab.call(function, arguments)).await
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let busy = || format!("the page was still busy after {}", self.limit());
        timeout_at((self.deadline() + GRACE).into(), work).await.ok().with_context(busy)?
    }

    fn deadline(&self) -> Instant {
        self.began + self.requests.visit.timeout
    }

    fn limit(&self) -> String {
        format!("{} s", self.requests.visit.timeout.as_secs_f64())
    }
}

pub const NO_PAGE: &str = "it is a file or data, and the browser is only for pages; leave out render, steps and screenshot";
