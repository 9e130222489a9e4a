//! Calls that need an owner's button. A tool asks before it does anything; the loop journals the
//! question, waits, and runs the call again from the start.

use anyhow::{Result, ensure};
use url::Url;

use super::{Context, Scope};
use crate::{
    access,
    domain::Speech,
    sandbox::{Jail, Shell},
    web::{self, Fetch, Page, Reach, Refused},
};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub struct Question {
    text: String,
    /// What "always" would allow.
    pub commands: Vec<String>,
    /// A watch runs its commands again and again, so once is no answer.
    for_good: bool,
}

impl Question {
    pub fn speech(&self, id: i64) -> Speech {
        // What cannot be seen, or turns the text around, must not hide part of a command.
        let is_hidden = |c: char| {
            (c.is_control() && c != '\n')
                || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
        };
        let shown = self
            .text
            .chars()
            .map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.into() });
        let mut speech = Speech::plain(shown.collect::<String>());
        for (label, command, is_offered) in [
            ("Allow", "approve", !self.for_good),
            ("Deny", "deny", true),
            ("Always allow", "always", !self.commands.is_empty()),
        ] {
            if is_offered {
                speech = speech.with_button(label, format!("/{command} {id}"));
            }
        }
        speech
    }
}

impl Context {
    /// In a shared chat, other people's words may be what the model is acting on.
    fn is_overheard(&self) -> bool {
        self.origin.chat.place.is_shared() && !self.approved
    }

    /// For an owner's call that reaches beyond its chat.
    pub fn may_reach_out(&self, what: impl FnOnce() -> String) -> Result<()> {
        let text =
            || format!("Others write in this chat, so an owner must allow this:\n\n{}", what());
        ensure!(
            !self.is_overheard(),
            Question { text: text(), commands: Vec::new(), for_good: false }
        );
        Ok(())
    }

    /// For commands that may be about to run outside the sandbox. `aside` is shown with them.
    pub async fn may_run(
        &self,
        shell: &Shell,
        all: &[&String],
        for_good: bool,
        aside: &str,
    ) -> Result<()> {
        let mut commands = Vec::new();
        for command in all {
            if access::needs_approval(&self.app.store, shell, command).await? {
                commands.push((*command).clone());
            }
        }
        if commands.is_empty() || (self.approved && !for_good) {
            return Ok(());
        }
        ensure!(!self.approved, "a watch needs its command to be allowed always, not once");
        let why = if shell.jail == Jail::Missing { "This machine has no sandbox. " } else { "" };
        let when = if for_good { " whenever the watch needs it" } else { "" };
        let mut text =
            format!("{why}Run this outside the sandbox{when}?\n\n{}{aside}", commands.join("\n\n"));
        if commands.iter().any(|command| names_a_file(shell, command)) {
            text += "\n\n⚠️ It names something in the workspace, which can be rewritten after you answer.";
        }
        Err(Question { text, commands, for_good }.into())
    }

    /// Whether an owner's reach would make a difference to a request for `url`.
    pub async fn is_privileged(&self, url: &Url) -> bool {
        let config = self.app.config();
        self.origin.is_owner()
            && (web::tokens_for(&config, url).is_some() || web::is_private(url).await)
    }

    /// Makes a guarded request with the reach that this call has, or asks for more.
    pub async fn fetch(&self, url: &Url, shape: impl Fn(&mut Fetch<'_>)) -> Result<Page> {
        let may_ask = self.origin.is_owner() && self.scope != Scope::Watch;
        let ask = || self.may_reach_out(|| format!("Request {url} with the owner's access"));
        if may_ask && web::tokens_for(&self.app.config(), url).is_some() {
            ask()?;
        }
        let reach = match may_ask && !self.is_overheard() {
            true => access::reach(&self.app, &self.origin).await?,
            false => Reach::default(),
        };
        let mut fetch = Fetch::get(url, &reach);
        shape(&mut fetch);
        match self.app.web.fetch(&self.app.config(), fetch).await {
            Err(refusal) if may_ask && refusal.is::<Refused>() => ask().and(Err(refusal)),
            page => page,
        }
    }
}

fn names_a_file(shell: &Shell, command: &str) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=".contains(c));
    words.filter(|word| word.contains(char::is_alphanumeric)).any(|word| {
        word.contains(shell.workspace.name()) || shell.workspace.open_file(word).is_ok()
    })
}
