//! How a channel is doing.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ChannelStatus {
    Starting,
    /// The last poll completed, or the gateway's session is live.
    Healthy,
    /// Trying again, after this.
    Failing(String),
    /// Given up until a person does what this says.
    Stopped(String),
}

impl fmt::Display for ChannelStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Starting => f.write_str("connecting"),
            Self::Healthy => f.write_str("connected"),
            Self::Failing(why) => write!(f, "retrying: {why}"),
            Self::Stopped(why) => write!(f, "stopped: {why}"),
        }
    }
}

impl From<ChannelStatus> for String {
    fn from(status: ChannelStatus) -> Self {
        status.to_string()
    }
}

/// It is stored, and shown by `lapwing status --json`, as its text.
impl From<String> for ChannelStatus {
    fn from(text: String) -> Self {
        match text.split_once(": ") {
            None if text == "connected" => Self::Healthy,
            None => Self::Starting,
            Some(("stopped", why)) => Self::Stopped(why.to_owned()),
            Some((_, why)) => Self::Failing(why.to_owned()),
        }
    }
}
