//! Web requests made for a tool call.

use url::Url;

use super::{Context, Scope, ToolResult};
use crate::{
    access, web,
    web::{Fetch, FetchError, Page, Reach},
};

impl Context {
    /// Makes a guarded request with the reach that this call has, or asks for more.
    pub async fn fetch(&self, url: &Url, shape: impl Fn(&mut Fetch<'_>)) -> ToolResult<Page> {
        let may_ask = self.origin.is_owner() && self.scope != Scope::Watch;
        let ask =
            || self.requester().may_reach_out(|| format!("Request {url} with the owner's access"));
        if may_ask && web::tokens_for(&self.app.config(), url).is_some() {
            ask()?;
        }
        let reach = if may_ask && !self.requester().is_in_doubt() {
            access::reach(&self.app, &self.origin).await?
        } else {
            Reach::default()
        };
        let config = self.app.config();
        let mut fetch = Fetch::get(&config, url, &reach, self.workload());
        shape(&mut fetch);
        match self.app.web.fetch(&config, fetch).await {
            Err(refusal @ FetchError::Refused(_)) if may_ask => {
                ask()?;
                Err(refusal.into())
            }
            page => Ok(page?),
        }
    }
}
