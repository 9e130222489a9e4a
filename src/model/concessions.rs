//! What one request gives up to be accepted. None of it is kept for the next, so one bad picture
//! or one large request changes no other chat.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::{Fault, FaultKind, quirks::Quirks};
use crate::domain::{Entry, Image};

/// A balance that buys fewer tokens than this buys no useful answer.
const FEWEST_TOKENS: usize = 100;

static AFFORDABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("can only afford ([0-9]+)").expect("a valid pattern"));

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Concessions {
    /// Entries before this one are sent without their pictures.
    pictures_from: usize,
    /// The longest answer that the account's balance covers.
    pub affordable_tokens: Option<usize>,
}

impl Concessions {
    /// The same concessions if no further one could help.
    pub fn after(mut self, fault: &Fault, history: &[Entry]) -> Self {
        let may_be_pictures = match fault.kind {
            FaultKind::TooLarge => true,
            FaultKind::Rejected | FaultKind::Passing(None) => {
                fault.mentions(&["image", "multimodal", "vision model"])
            }
            _ => false,
        };
        if may_be_pictures {
            self.pictures_from = self.fewer_pictures(history);
        }
        // OpenRouter reserves the cost of the longest possible answer unless it is given a limit.
        if self.affordable_tokens.is_none() {
            let named = AFFORDABLE.captures(&fault.said).and_then(|it| it[1].parse::<usize>().ok());
            self.affordable_tokens =
                named.map(|tokens| tokens / 10 * 9).filter(|tokens| *tokens >= FEWEST_TOKENS);
        }
        self
    }

    /// Leaves out the older half of the pictures, so that one old bad picture does not hide all
    /// later ones. Those of the newest question are left out last.
    fn fewer_pictures(&self, history: &[Entry]) -> usize {
        let is_answer = |it: &Entry| matches!(it, Entry::Reply(reply) if reply.calls.is_empty());
        let newest_question = history.iter().rposition(is_answer).unwrap_or(0);
        let older: Vec<usize> = (self.pictures_from..newest_question)
            .filter(|at| !pictures(&history[*at]).is_empty())
            .collect();
        let has_any = history.iter().skip(self.pictures_from).any(|it| !pictures(it).is_empty());
        match older.get(older.len().saturating_sub(1) / 2) {
            Some(middle) => middle + 1,
            None if has_any => history.len(),
            None => self.pictures_from,
        }
    }

    /// `history` with a note in place of each picture that is not to be sent.
    pub fn applied<'a>(&self, quirks: Quirks, history: &'a [Entry]) -> Cow<'a, [Entry]> {
        let (end, why) = if quirks.no_images {
            (history.len(), "you cannot see images. Tell the user so.")
        } else {
            (self.pictures_from, "they were too large or unreadable. Say so if asked about them.")
        };
        let mut history = Cow::Borrowed(history);
        for at in 0..end {
            if !pictures(&history[at]).is_empty()
                && let Entry::User { text, images } | Entry::Result { text, images, .. } =
                    &mut history.to_mut()[at]
            {
                *text += &format!("\n[{} image(s) left out: {why}]", images.len());
                images.clear();
            }
        }
        history
    }
}

fn pictures(entry: &Entry) -> &[Image] {
    match entry {
        Entry::User { images, .. } | Entry::Result { images, .. } => images,
        _ => &[],
    }
}
