//! Which entries leave the model's view, and how far the rest are cut. This is a pure function of
//! the conversation and the window.
//!
//! The means are tried from the mildest on: cutting old tool results, dropping whole exchanges,
//! dropping the current turn's early steps, and last cutting every entry.

use crate::{
    agent::{journal::MOST_LINES, view},
    domain::{Cut, Entry, EntryId, Fold, Prefix, StoredEntry, TurnId},
    model, text,
};

const IN_THE_MIDDLE: &str = "When these notes were made, you were in the middle of this:";
const MOST_SUMMARY_CHARS: usize = 8000;
/// Enough of a result to show that there was one.
const STUB_CHARS: usize = 20;

// Shares of the room for history, in per cent.
/// Cutting old results is enough if the view then takes no more than this.
const AFTER_CUTTING: usize = 50;
/// When exchanges have to leave, those that stay take no more than this.
const AFTER_DROPPING: usize = 25;
/// If the current turn's earlier steps take more than this, their results are cut to stubs.
const OWN_STEPS_CUT: usize = 33;
/// If they still take more than this, they leave the view.
const OWN_STEPS_DROPPED: usize = 66;
/// If the whole view takes more than this in the end, every entry is cut.
const AT_MOST: usize = 83;

/// The tokens that the history can have, leaving room for the reply.
pub fn room(prefix: &Prefix, window: usize) -> usize {
    let for_the_reply = (window / 8).min(16_000);
    (window - for_the_reply).saturating_sub(model::tokens_of_prefix(prefix)).max(600)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Well below the limit, since each compaction costs the provider's cache.
    Enough,
    Everything,
}

pub struct Conversation<'a> {
    pub prefix: &'a Prefix,
    pub fold: &'a Fold,
    /// The entries in the model's view.
    pub lines: &'a [StoredEntry],
    /// The turn under way.
    pub turn: TurnId,
    /// What that turn has been asked.
    pub requests: String,
    /// Whether the model has replied in that turn yet.
    pub has_steps: bool,
}

impl Conversation<'_> {
    fn last(&self) -> Option<EntryId> {
        self.lines.last().map(|line| line.id)
    }

    /// The entry before the one at `position`, or the last entry if there is no position.
    fn before(&self, position: Option<usize>) -> Option<EntryId> {
        self.lines[..position.unwrap_or(self.lines.len())].last().map(|line| line.id)
    }

    fn size(&self, fold: &Fold) -> usize {
        model::tokens_of(&view::for_model(fold, self.lines))
    }

    fn size_after(&self, after: Option<EntryId>, fold: &Fold) -> usize {
        self.size(&Fold { after, summary: String::new(), ..fold.clone() })
    }

    /// The earliest end of a turn after which no more than `tokens` remain.
    fn turn_end_leaving(&self, tokens: usize, fold: &Fold) -> Option<EntryId> {
        let pairs = self.lines.array_windows();
        let ends: Vec<EntryId> =
            pairs.filter(|[a, b]| a.turn != b.turn).map(|[a, _]| a.id).collect();
        let earliest = self.lines.iter().rev().nth(MOST_LINES / 3).map(|line| line.id);
        let leaves_too_much =
            |end: &EntryId| Some(*end) < earliest || self.size_after(Some(*end), fold) > tokens;
        ends.get(ends.partition_point(leaves_too_much)).copied()
    }
}

pub struct Plan<'a> {
    conversation: Conversation<'a>,
    room: usize,
    fold: Fold,
    /// The entries that a summary has to stand for.
    pub leaving: &'a [StoredEntry],
}

impl<'a> Plan<'a> {
    pub fn new(conversation: Conversation<'a>, window: usize, extent: Extent) -> Self {
        let lines = conversation.lines;
        let room = room(conversation.prefix, window);
        let share = |per_cent: usize| room * per_cent / 100;
        let is_own = |line: &StoredEntry| line.turn == conversation.turn;
        let first_own = lines.iter().position(is_own);
        // The model has not read the results that follow its latest reply, so they stay whole.
        let latest_reply =
            lines.iter().rposition(|line| is_own(line) && matches!(line.entry, Entry::Reply(_)));
        let before_latest = conversation.before(latest_reply.or(first_own));
        let before_own = conversation.before(first_own);
        let shrunk_to = |chars| Fold {
            shrunk: before_latest.map(|up_to| Cut { up_to, chars }),
            ..conversation.fold.clone()
        };
        let own_steps = |fold: &Fold| {
            let whole_turn = conversation.size_after(before_own, fold);
            whole_turn.saturating_sub(conversation.size_after(before_latest, fold))
        };
        let mut fold = shrunk_to(view::OLD_RESULT_CHARS);
        if own_steps(&fold) > share(OWN_STEPS_CUT) {
            fold = shrunk_to(STUB_CHARS);
        }
        let after = if extent == Extent::Everything {
            conversation.last()
        } else if lines.len() < MOST_LINES && conversation.size(&fold) <= share(AFTER_CUTTING) {
            fold.after
        } else if let Some(end) = conversation.turn_end_leaving(share(AFTER_DROPPING), &fold) {
            Some(end)
        } else if own_steps(&fold) <= share(OWN_STEPS_DROPPED) {
            before_own
        } else {
            before_latest
        };
        let leaving = &lines[..lines.partition_point(|line| Some(line.id) <= after)];
        Self { conversation, room, fold, leaving }
    }

    /// `notes` stand for the entries that leave. If the rest is still too long, every entry is cut.
    pub fn fold_with(self, notes: &str) -> Fold {
        let Self { conversation, room, mut fold, leaving } = self;
        if let Some(last_to_leave) = leaving.last() {
            fold.after = Some(last_to_leave.id);
            fold.summary = text::head_and_tail(notes, (room / 2).min(MOST_SUMMARY_CHARS));
            let was_in_the_middle =
                conversation.fold.summary.contains(IN_THE_MIDDLE) && conversation.has_steps;
            if was_in_the_middle || leaving.iter().any(|line| line.turn == conversation.turn) {
                let reminder = format!("\n\n{IN_THE_MIDDLE}\n{}", conversation.requests);
                fold.summary += &text::head_and_tail(&reminder, room / 2);
            }
        }
        let mut chars = room * 2;
        while conversation.size(&fold) > room * AT_MOST / 100 && chars > 100 {
            fold.capped = conversation.last().map(|up_to| Cut { up_to, chars });
            chars = chars * 2 / 3;
        }
        fold
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Call, Reply};

    const WINDOW: usize = 4000;

    fn words(count: usize) -> String {
        "word ".repeat(count)
    }

    fn answer(text: String) -> Entry {
        Entry::Reply(Reply { text, ..Reply::default() })
    }

    fn step(said: String, result: String) -> [Entry; 2] {
        let call = Call { id: "c".into(), name: "read_file".into(), arguments: "{}".into() };
        let result = Entry::result(&call, result);
        [Entry::Reply(Reply { text: said, calls: vec![call], ..Reply::default() }), result]
    }

    /// Compacts these turns, the last of which is under way. Returns how many entries leave, and
    /// the view that remains, which must fit.
    fn compact(turns: &[Vec<Entry>], extent: Extent) -> (usize, Vec<Entry>) {
        let mut lines = Vec::new();
        for (entries, turn) in turns.iter().zip(1..) {
            for entry in entries {
                let id = EntryId(lines.len() as i64 + 1);
                lines.push(StoredEntry { id, turn: TurnId(turn), entry: entry.clone() });
            }
        }
        let prefix = Prefix { prompt: String::new(), tools: Vec::new(), serial: 0 };
        let conversation = Conversation {
            prefix: &prefix,
            fold: &Fold::default(),
            lines: &lines,
            turn: TurnId(turns.len() as i64),
            requests: "count the nests".to_owned(),
            has_steps: false,
        };
        let plan = Plan::new(conversation, WINDOW, extent);
        let leaving = plan.leaving.len();
        let view = view::for_model(&plan.fold_with("NOTES"), &lines);
        assert!(model::tokens_of(&view) <= room(&prefix, WINDOW));
        (leaving, view)
    }

    fn first_text(view: &[Entry]) -> &str {
        let Entry::User { text, .. } = &view[0] else { panic!("the model speaks first") };
        text
    }

    #[test]
    fn cutting_an_old_result_comes_before_any_summary() {
        let old = [&[Entry::user("read it")][..], &step(String::new(), words(5000))].concat();
        let (leaving, view) = compact(&[old, vec![Entry::user("and now?")]], Extent::Enough);
        assert_eq!((leaving, view.len(), first_text(&view)), (0, 4, "read it"));
    }

    #[test]
    fn whole_exchanges_leave_and_the_newest_stay() {
        let mut turns = vec![vec![Entry::user(words(100)), answer(words(100))]; 20];
        turns.push(vec![Entry::user("and now?")]);
        let (leaving, view) = compact(&turns, Extent::Enough);
        assert!(leaving % 2 == 0 && (30..40).contains(&leaving), "{leaving}");
        assert!(first_text(&view).ends_with("NOTES"));
        assert_eq!(view.last(), Some(&Entry::user("and now?")));
    }

    #[test]
    fn a_long_turn_loses_its_early_steps_but_not_its_request_or_its_unread_result() {
        let steps = (0..20).flat_map(|_| step(words(200), words(150)));
        let turn: Vec<Entry> = [Entry::user("count the nests")].into_iter().chain(steps).collect();
        let (leaving, view) = compact(std::slice::from_ref(&turn), Extent::Enough);
        assert_eq!(leaving, turn.len() - 2);
        assert!(first_text(&view).ends_with("count the nests"));
        assert_eq!(view.last(), turn.last());
    }

    #[test]
    fn one_huge_message_is_cut_in_the_middle() {
        let message = Entry::user(format!("START {} END", words(20_000)));
        let (leaving, view) = compact(&[vec![message]], Extent::Enough);
        assert_eq!(leaving, 0);
        assert!(first_text(&view).starts_with("START") && first_text(&view).ends_with("END"));
    }

    #[test]
    fn on_request_everything_leaves() {
        let turns = [vec![Entry::user("hi"), answer("hello".to_owned())], Vec::new()];
        let (leaving, view) = compact(&turns, Extent::Everything);
        assert_eq!((leaving, view.len()), (2, 1));
    }
}
