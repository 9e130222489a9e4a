//! What needs an owner's button. Work asks before it does anything. The agent then journals the
//! question, waits, and runs the call again from its start.

use anyhow::Result;

use super::shell::needs_approval;
use crate::{
    domain::{ApprovalId, MessageBody, Origin},
    errors::ensure,
    sandbox::{Jail, Shell},
    store::Store,
};

/// Someone who asks for work, and how sure it is that they meant it.
#[derive(Clone, Copy)]
pub struct Requester<'a> {
    pub origin: &'a Origin,
    pub consent: Consent,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    /// They typed it as a command.
    Typed,
    /// The model asks in their name, and may have been misled.
    Assumed,
    /// The model asks, and an owner has allowed this very call.
    Approved,
}

/// What an owner is asked to allow.
#[derive(Clone, Debug)]
pub struct Question {
    text: String,
    /// What "always" would allow.
    pub commands: Vec<String>,
    duration: Permission,
}

/// How long a permission has to last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permission {
    Once,
    /// A watch runs its commands again and again.
    Standing,
}

impl Question {
    pub fn body(&self, id: ApprovalId) -> MessageBody {
        // Invisible and direction-changing characters are escaped, or they could hide part of a
        // command.
        let is_hidden = |c: char| {
            (c.is_control() && c != '\n')
                || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
        };
        let shown = self
            .text
            .chars()
            .map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.into() });
        let mut body = MessageBody::plain(shown.collect::<String>());
        for (label, command, is_offered) in [
            ("Allow", "approve", self.duration == Permission::Once),
            ("Deny", "deny", true),
            ("Always allow", "always", !self.commands.is_empty()),
        ] {
            if is_offered {
                body = body.with_button(label, format!("/{command} {id}"));
            }
        }
        body
    }
}

impl Requester<'_> {
    /// In a shared chat, other people's words may be what the model is acting on.
    pub fn is_in_doubt(&self) -> bool {
        self.origin.chat.place.is_shared() && self.consent == Consent::Assumed
    }

    /// Fails with a question if this work, which reaches beyond its chat, needs approval first.
    pub fn may_reach_out(&self, what: impl FnOnce() -> String) -> Result<(), Question> {
        if !self.is_in_doubt() {
            return Ok(());
        }
        Err(Question {
            text: format!("Others write in this chat, so an owner must allow this:\n\n{}", what()),
            commands: Vec::new(),
            duration: Permission::Once,
        })
    }

    /// What to ask before these commands run in `shell`, if anything. `aside` is shown with them.
    pub async fn question_about(
        &self,
        store: &Store,
        shell: &Shell,
        all: &[&str],
        duration: Permission,
        aside: &str,
    ) -> Result<Option<Question>> {
        let mut commands = Vec::new();
        for command in all {
            if needs_approval(store, shell, command).await? {
                commands.push((*command).to_owned());
            }
        }
        let is_approved = self.consent == Consent::Approved;
        if commands.is_empty() || (is_approved && duration == Permission::Once) {
            return Ok(None);
        }
        ensure!(!is_approved, "a watch needs its command to be allowed always, not once");
        let why = if shell.jail == Jail::Missing { "This machine has no sandbox. " } else { "" };
        let when = match duration {
            Permission::Once => "",
            Permission::Standing => " whenever the watch needs it",
        };
        let listed = commands.join("\n\n");
        let mut text = format!("{why}Run this outside the sandbox{when}?\n\n{listed}{aside}");
        if commands.iter().any(|command| names_a_file(shell, command)) {
            text += "\n\n⚠️ It names something in the workspace, which can be rewritten after you answer.";
        }
        Ok(Some(Question { text, commands, duration }))
    }
}

fn names_a_file(shell: &Shell, command: &str) -> bool {
    let words = command.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=".contains(c));
    words.filter(|word| word.contains(char::is_alphanumeric)).any(|word| {
        word.contains(shell.workspace.name()) || shell.workspace.open_file(word).is_ok()
    })
}
