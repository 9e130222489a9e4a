//! A web search, whose results are a list.

use std::{
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{Answer, CacheValidators, Content, Cost, Found, Kind, NoAnswer, Request, Traits};
use crate::{
    budget,
    time::HOUR,
    watches::{reading::Item, rule::Rule},
    web::{Hit, Query},
};

const RESULTS: u32 = 20;
const LONGEST_WAIT: Duration = Duration::from_secs(5 * 60);

/// Watches search one at a time, so that a person's search never waits behind more than one.
static SEARCHING: Mutex<()> = Mutex::const_new(());

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search(pub String);

impl fmt::Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "search \"{}\"", self.0)
    }
}

#[async_trait]
impl Kind for Search {
    fn traits(&self) -> Traits<'_> {
        Traits {
            has_content: true,
            cost: Cost::Quota,
            default_rule: Rule::New(None),
            interval: 6 * HOUR,
            ..Traits::of("a search")
        }
    }

    async fn fetch(&self, request: &Request<'_>) -> Result<Answer, NoAnswer> {
        let Request { app, origin, .. } = request;
        let turn = tokio::time::timeout(LONGEST_WAIT, SEARCHING.lock()).await;
        let _turn =
            turn.map_err(|_| NoAnswer::Fault(anyhow!("too many other searches are waiting")))?;
        if let Some(why) = budget::take_a_search(app, origin).await.map_err(NoAnswer::NotAllowed)? {
            return Err(NoAnswer::Fault(anyhow!(why)));
        }
        let began = Instant::now();
        let query = Query::of_any_date(&self.0, RESULTS);
        let results =
            app.search.find(&app.config(), &query).await.map_err(NoAnswer::Unreachable)?;
        let item = |hit: &Hit| {
            Item::listed(&hit.title, &hit.description, hit.url.parse().ok(), Some(hit.url.clone()))
        };
        let found = Some(Found::Items(results.hits.iter().map(item).collect()));
        let content = Content { found, validators: CacheValidators::default() };
        Ok(Answer::new(began.elapsed(), Ok(content)))
    }
}
