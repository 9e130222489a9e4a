//! Reading a journal: its steps, and the valid request that it makes.

use crate::{
    domain::{ApprovalId, Call, Cut, Entry, Fold, Reply, StoredEntry},
    text,
};

pub const OLD_RESULT_CHARS: usize = 300;

/// A reply, and the entries up to the next one.
pub struct Step<'a> {
    pub reply: &'a Reply,
    after: &'a [Entry],
}

impl<'a> Step<'a> {
    pub fn result(&self, of: &Call) -> Option<&'a Entry> {
        self.after
            .iter()
            .find(|entry| matches!(entry, Entry::Result { call, .. } if *call == of.id))
    }

    pub fn unanswered(&self) -> Vec<Call> {
        self.reply.calls.iter().filter(|call| self.result(call).is_none()).cloned().collect()
    }

    pub fn was_started(&self, of: &Call) -> bool {
        matches!(self.progress(of), Some(Entry::Started { .. }))
    }

    /// The question that the call has put, unless it has started since.
    pub fn approval(&self, of: &Call) -> Option<ApprovalId> {
        match self.progress(of) {
            Some(Entry::Asked { approval, .. }) => Some(*approval),
            _ => None,
        }
    }

    fn progress(&self, of: &Call) -> Option<&Entry> {
        self.after.iter().rfind(|entry| {
            matches!(entry, Entry::Started { call } | Entry::Asked { call, .. } if *call == of.id)
        })
    }

    /// What was called and what came of it, without the ids, which differ every time.
    fn outline(&self) -> Vec<(&'a str, &'a str, Option<&'a String>)> {
        let text = |call| match self.result(call) {
            Some(Entry::Result { text, .. }) => Some(text),
            _ => None,
        };
        self.reply.calls.iter().map(|call| (&*call.name, &*call.arguments, text(call))).collect()
    }
}

fn from_each_reply(entries: &[Entry]) -> impl DoubleEndedIterator<Item = &[Entry]> {
    entries.chunk_by(|_, next| !matches!(next, Entry::Reply(_)))
}

fn step(entries: &[Entry]) -> Option<Step<'_>> {
    match entries {
        [Entry::Reply(reply), after @ ..] => Some(Step { reply, after }),
        _ => None,
    }
}

pub fn steps(entries: &[Entry]) -> impl DoubleEndedIterator<Item = Step<'_>> {
    from_each_reply(entries).filter_map(step)
}

/// How many of the last steps made the same calls and got the same results.
pub fn repeats(entries: &[Entry]) -> usize {
    // Something new from the user is a fresh start.
    let since =
        entries.rsplit(|entry| matches!(entry, Entry::User { .. })).next().unwrap_or_default();
    let mut outlines = steps(since).rev().map(|step| step.outline());
    outlines.next().map_or(0, |last| 1 + outlines.take_while(|earlier| *earlier == last).count())
}

/// Each call is followed directly by its result. One that a stopped turn left open gets a stand-in,
/// since a provider would otherwise refuse every later request in that chat.
pub fn for_model(fold: &Fold, lines: &[StoredEntry]) -> Vec<Entry> {
    let entries: Vec<Entry> = lines
        .iter()
        .filter(|line| Some(line.id) > fold.after)
        .map(|line| shortened(fold, line))
        .collect();
    let mut view = Vec::with_capacity(entries.len() + 1);
    if !fold.summary.is_empty() {
        view.push(Entry::user(format!("Your notes on the conversation so far:\n{}", fold.summary)));
    }
    for chunk in from_each_reply(&entries) {
        if let Some(step) = step(chunk) {
            view.push(Entry::Reply(step.reply.clone()));
            view.extend(step.reply.calls.iter().map(|call| {
                step.result(call).cloned().unwrap_or_else(|| {
                    let text = if step.was_started(call) {
                        "Error: the turn was stopped during this call; it may have happened"
                    } else {
                        "Error: the turn was stopped before this call finished"
                    };
                    Entry::failure(call, text)
                })
            }));
        }
        view.extend(chunk.iter().filter(|entry| matches!(entry, Entry::User { .. })).cloned());
    }
    view
}

fn shortened(fold: &Fold, line: &StoredEntry) -> Entry {
    let limit = |cut: Option<Cut>| {
        cut.filter(|cut| line.id <= cut.up_to).map_or(usize::MAX, |cut| cut.chars)
    };
    let cap = limit(fold.capped);
    let old_cap = cap.min(limit(fold.shrunk));
    let mut entry = line.entry.clone();
    let is_users = matches!(entry, Entry::User { .. });
    match &mut entry {
        _ if old_cap == usize::MAX => {}
        Entry::User { text, .. } | Entry::Result { text, .. } => {
            *text = text::head_and_tail(text, if is_users { cap } else { old_cap });
        }
        Entry::Reply(reply) => {
            reply.text = text::head_and_tail(&reply.text, cap);
            for call in reply
                .calls
                .iter_mut()
                .filter(|call| call.arguments.len() / 4 > old_cap.max(OLD_RESULT_CHARS))
            {
                let start = text::head_and_tail(&call.arguments, old_cap);
                call.arguments = serde_json::json!({ "shortened": start }).to_string();
            }
        }
        _ => {}
    }
    if old_cap <= OLD_RESULT_CHARS {
        entry.drop_pictures();
    }
    entry
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{EntryId, TurnId};

    fn call(id: &str) -> Call {
        Call { id: id.to_owned(), name: "exec".to_owned(), arguments: "{}".to_owned() }
    }

    fn reply(ids: &[&str]) -> Entry {
        Entry::Reply(Reply { calls: ids.iter().map(|id| call(id)).collect(), ..Reply::default() })
    }

    #[test]
    fn every_call_is_followed_by_a_result_in_the_order_of_the_calls() {
        let entries = [
            reply(&["begun", "done", "never"]),
            Entry::Started { call: "begun".to_owned() },
            Entry::user("stop"),
            Entry::result(&call("done"), "ok"),
        ];
        let stored = |(entry, id)| StoredEntry { id: EntryId(id), turn: TurnId(1), entry };
        let lines: Vec<StoredEntry> = entries.into_iter().zip(1..).map(stored).collect();
        let during = "Error: the turn was stopped during this call; it may have happened";
        let before = "Error: the turn was stopped before this call finished";
        assert_eq!(
            for_model(&Fold::default(), &lines)[1..],
            [
                Entry::failure(&call("begun"), during),
                Entry::result(&call("done"), "ok"),
                Entry::failure(&call("never"), before),
                Entry::user("stop"),
            ]
        );
    }

    #[test]
    fn a_repeat_needs_the_same_result_and_no_word_from_the_user() {
        let step = |id, result| vec![reply(&[id]), Entry::result(&call(id), result)];
        assert_eq!(repeats(&[step("a", "1"), step("b", "2"), step("c", "2")].concat()), 2);
        let urged = [step("a", "2"), vec![Entry::user("again")], step("b", "2")];
        assert_eq!(repeats(&urged.concat()), 1);
    }
}
