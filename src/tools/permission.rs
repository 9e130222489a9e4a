//! Calls that need an owner's button. A tool asks before it does anything; the loop journals the
//! question, waits, and runs the call again from the start.

use url::Url;

use super::{Context, Question, Scope, ToolError, ToolResult, error::Permission};
use crate::{
    access,
    errors::ensure,
    sandbox::{Jail, Shell},
    web,
    web::{Fetch, FetchError, Page, Reach},
};

impl Context {
    /// In a shared chat, other people's words may be what the model is acting on.
    fn is_overheard(&self) -> bool {
        self.origin.chat.place.is_shared() && !self.approved
    }

    /// For an owner's call that reaches beyond its chat.
    pub fn require_approval_in_group(&self, what: impl FnOnce() -> String) -> ToolResult<()> {
        if !self.is_overheard() {
            return Ok(());
        }
        Err(ToolError::NeedsApproval(Question {
            text: format!("Others write in this chat, so an owner must allow this:\n\n{}", what()),
            commands: Vec::new(),
            duration: Permission::Once,
        }))
    }

    /// For commands that may be about to run outside the sandbox. `aside` is shown with them.
    pub async fn may_run(
        &self,
        shell: &Shell,
        all: &[&str],
        duration: Permission,
        aside: &str,
    ) -> ToolResult<()> {
        let mut commands = Vec::new();
        for command in all {
            if access::needs_approval(&self.app.store, shell, command).await? {
                commands.push((*command).to_owned());
            }
        }
        if commands.is_empty() || (self.approved && duration == Permission::Once) {
            return Ok(());
        }
        ensure!(!self.approved, "a watch needs its command to be allowed always, not once");
        let why = if shell.jail == Jail::Missing { "This machine has no sandbox. " } else { "" };
        let when =
            if duration == Permission::Standing { " whenever the watch needs it" } else { "" };
        let mut text =
            format!("{why}Run this outside the sandbox{when}?\n\n{}{aside}", commands.join("\n\n"));
        if commands.iter().any(|command| names_a_file(shell, command)) {
            text += "\n\n⚠️ It names something in the workspace, which can be rewritten after you answer.";
        }
        Err(ToolError::NeedsApproval(Question { text, commands, duration }))
    }

    /// Makes a guarded request with the reach that this call has, or asks for more.
    pub async fn fetch(&self, url: &Url, shape: impl Fn(&mut Fetch<'_>)) -> ToolResult<Page> {
        let may_ask = self.origin.is_owner() && self.scope != Scope::Watch;
        let ask =
            || self.require_approval_in_group(|| format!("Request {url} with the owner's access"));
        if may_ask && web::tokens_for(&self.app.config(), url).is_some() {
            ask()?;
        }
        let reach = if may_ask && !self.is_overheard() {
            access::reach(&self.app, &self.origin).await?
        } else {
            Reach::default()
        };
        let mut fetch = Fetch::get(url, &reach);
        shape(&mut fetch);
        match self.app.web.fetch(&self.app.config(), fetch).await {
            Err(refusal @ FetchError::Refused(_)) if may_ask => ask().and(Err(refusal.into())),
            page => Ok(page?),
        }
    }
}

fn names_a_file(shell: &Shell, command: &str) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=".contains(c));
    words.filter(|word| word.contains(char::is_alphanumeric)).any(|word| {
        word.contains(shell.workspace.name()) || shell.workspace.open_file(word).is_ok()
    })
}
