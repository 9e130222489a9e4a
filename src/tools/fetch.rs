//! Web requests made for a tool call.

use anyhow::anyhow;
use url::Url;

use super::{Context, Scope, ToolError, ToolResult};
use crate::{
    access,
    access::Question,
    browser::{RenderError, Rendered, Visit},
    web,
    web::{Fetch, FetchError, Page, Reach},
};

impl Context {
    /// Makes a guarded request with the reach that this call has, or asks for more.
    pub async fn fetch(&self, url: &Url, shape: impl Fn(&mut Fetch<'_>)) -> ToolResult<Page> {
        let reach = self.reach(url).await?;
        let config = self.app.config();
        let mut fetch = Fetch::get(&config, url, &reach, self.workload());
        shape(&mut fetch);
        self.app.web.fetch(&config, fetch).await.map_err(|error| self.failure(url, error))
    }

    /// The same, in the browser.
    pub async fn render(&self, url: &Url, takes_screenshot: bool) -> ToolResult<Rendered> {
        let reach = self.reach(url).await?;
        let visit = Visit { takes_screenshot, ..Visit::to(url, &reach, !self.origin.is_owner()) };
        self.app.browser.render(&self.app.config(), visit).await.map_err(|error| match error {
            RenderError::Fetch(error) => self.failure(url, error),
            RenderError::Unready { why, .. } => anyhow!(why).into(),
        })
    }

    fn may_ask(&self) -> bool {
        self.origin.is_owner() && self.scope != Scope::Watch
    }

    fn ask(&self, url: &Url) -> Result<(), Question> {
        self.requester().may_reach_out(|| format!("Request {url} with the owner's access"))
    }

    async fn reach(&self, url: &Url) -> ToolResult<Reach> {
        if self.may_ask() && web::tokens_for(&self.app.config(), url).is_some() {
            self.ask(url)?;
        }
        if self.may_ask() && !self.requester().is_in_doubt() {
            return Ok(access::reach(&self.app, &self.origin).await?);
        }
        Ok(Reach::default())
    }

    /// A refusal becomes a question, if an owner's consent is all that is missing.
    fn failure(&self, url: &Url, error: FetchError) -> ToolError {
        match error {
            FetchError::Refused(_)
                if self.may_ask()
                    && let Err(question) = self.ask(url) =>
            {
                question.into()
            }
            error => error.into(),
        }
    }
}
