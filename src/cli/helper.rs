//! Hidden verbs, with which the gateway runs this program as a child. They may change at any time.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::Subcommand;

use crate::{
    documents::{Convert, EventsOf},
    sandbox::{self, Isolated, Picture},
    watches::{Chart, Extract, ItemsOf},
    web::ArticleOf,
};

#[derive(Subcommand)]
pub enum Helper {
    #[command(hide = true)]
    Parse { kind: String },
    #[command(hide = true)]
    Supervise { confinement: String, command: Vec<OsString> },
}

impl Helper {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Parse { kind } => match kind.as_str() {
                ArticleOf::NAME => sandbox::serve::<ArticleOf>(),
                Extract::NAME => sandbox::serve::<Extract>(),
                Picture::NAME => sandbox::serve::<Picture>(),
                Chart::NAME => sandbox::serve::<Chart>(),
                Convert::NAME => sandbox::serve::<Convert>(),
                ItemsOf::NAME => sandbox::serve::<ItemsOf>(),
                EventsOf::NAME => sandbox::serve::<EventsOf>(),
                _ => bail!("there is no parser for {kind}"),
            },
            Self::Supervise { confinement, command } => {
                sandbox::supervise(serde_json::from_str(&confinement)?, &command)
            }
        }
    }
}
