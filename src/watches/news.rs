//! What a check brings that may be worth telling.

use serde::{Deserialize, Serialize};

use super::{diff::Changes, reading::Offer};
use crate::domain::FileId;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NewsKind {
    Changed,
    Started,
    /// The condition still holds, and the watch is to `repeat` that.
    Still,
    Ended,
    Broken,
    Mended,
    Unstable,
    Settled,
    Certificate,
    /// This machine is back online.
    Online,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct News {
    pub kind: NewsKind,
    /// Follows the watch's name.
    pub headline: String,
    pub detail: String,
    /// All of a change that `detail` shortens, for its run and for the watch's `then`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole: Option<String>,
    /// The watch's `say`, filled in from the check that brought it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub said: Option<String>,
    /// A replacement for the selector that has broken the watch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<FileId>,
}

pub fn news(kind: NewsKind, headline: impl Into<String>, detail: impl Into<String>) -> News {
    News {
        kind,
        headline: headline.into(),
        detail: detail.into(),
        whole: None,
        said: None,
        offer: None,
        screenshot: None,
    }
}

pub fn changed(headline: &str, Changes { short, whole }: Changes) -> News {
    News { whole: Some(whole), ..news(NewsKind::Changed, headline, short) }
}
