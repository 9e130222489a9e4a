//! Reading a journal: its steps, and the valid request that it makes.

use crate::chat::{Call, Entry, Reply};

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

    pub fn was_started(&self, of: &Call) -> bool {
        self.after.iter().any(|entry| matches!(entry, Entry::Started { call } if *call == of.id))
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
    let mut outlines = steps(entries).rev().map(|step| step.outline());
    outlines.next().map_or(0, |last| 1 + outlines.take_while(|earlier| *earlier == last).count())
}

/// Each call is followed directly by its result. One that a stopped turn left open gets a stand-in,
/// since a provider would otherwise refuse every later request in that chat.
pub fn for_model(entries: &[Entry]) -> Vec<Entry> {
    let mut view = Vec::with_capacity(entries.len());
    for chunk in from_each_reply(entries) {
        if let Some(step) = step(chunk) {
            view.push(Entry::Reply(step.reply.clone()));
            view.extend(step.reply.calls.iter().map(|call| {
                step.result(call).cloned().unwrap_or_else(|| {
                    let text = match step.was_started(call) {
                        true => {
                            "Error: the turn was stopped during this call; it may have happened"
                        }
                        false => "Error: the turn was stopped before this call finished",
                    };
                    Entry::Result { call: call.id.clone(), text: text.to_owned(), failed: true }
                })
            }));
        }
        view.extend(chunk.iter().filter(|entry| matches!(entry, Entry::User { .. })).cloned());
    }
    view
}
