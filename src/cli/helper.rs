//! Hidden verbs, with which the gateway runs this program as a child. They may change at any time.

use std::{ffi::OsString, process::Command};

use anyhow::{Context, Result, bail};
use clap::Subcommand;

use crate::{
    sandbox::{self, Isolated},
    watch::Extract,
    web::ArticleOf,
};

#[derive(Subcommand)]
pub enum Helper {
    #[command(hide = true)]
    Parse { kind: String },
    #[command(hide = true)]
    Supervise { command: Vec<OsString> },
}

impl Helper {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Parse { kind } => match kind.as_str() {
                ArticleOf::NAME => sandbox::serve::<ArticleOf>(),
                Extract::NAME => sandbox::serve::<Extract>(),
                _ => bail!("there is no parser for {kind}"),
            },
            Self::Supervise { command } => {
                let (program, arguments) = command.split_first().context("no command")?;
                let mut command = Command::new(program);
                command.args(arguments);
                sandbox::supervise(command)
            }
        }
    }
}
