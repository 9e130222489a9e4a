//! A page of a conversation, turn by turn, with each result under its call.

use anyhow::Result;
use maud::{Markup, html};

use super::secrets::Secrets;
use crate::{
    domain::{Call, ConversationId, Entry, EntryId, TurnId},
    store::{BrokenTurn, ConversationSummary, Db, FinalState},
    text,
};

const ENTRIES_ON_A_PAGE: usize = 100;

pub struct Transcript {
    turns: Vec<Turn>,
    /// The first entry that is shown, if there are earlier ones.
    pub earlier: Option<EntryId>,
}

struct Turn {
    id: TurnId,
    entries: Vec<Entry>,
    subagents: Vec<ConversationSummary>,
    end: Option<BrokenTurn>,
}

pub fn title(talk: &ConversationSummary) -> String {
    match &talk.label {
        _ if talk.is_main => talk.chat.clone(),
        Some(label) if talk.job.is_some() => format!("Run of {label}"),
        Some(label) => format!("Subagent: {label}"),
        None => format!("Subagent or task {}", talk.id),
    }
}

impl Transcript {
    pub async fn load(db: &mut Db, id: ConversationId, before: Option<EntryId>) -> Result<Self> {
        let mut entries = db.entries(id, None, before, ENTRIES_ON_A_PAGE as i64 + 1).await?;
        let mut cut_turn = None;
        if entries.len() > ENTRIES_ON_A_PAGE {
            // A page begins with a turn, or else with a step of one that fills it.
            let turn = entries[0].turn;
            let start = entries.iter().position(|it| it.turn != turn);
            let step = entries.iter().skip(1).position(|it| matches!(it.entry, Entry::Reply(_)));
            entries.drain(..start.unwrap_or(step.unwrap_or(0) + 1));
            cut_turn = Some(turn);
        }
        let earlier = cut_turn.and(entries.first()).map(|first| first.id);
        let mut turns: Vec<Turn> = Vec::new();
        for stored in entries {
            match turns.iter_mut().find(|turn| turn.id == stored.turn) {
                Some(turn) => turn.entries.push(stored.entry),
                None => turns.push(Turn::of(stored.turn, vec![stored.entry])),
            }
        }
        let ids: Vec<TurnId> = turns.iter().map(|turn| turn.id).collect();
        for subagent in db.started_by(&ids).await? {
            if let Some(turn) = turns.iter_mut().find(|it| Some(it.id) == subagent.parent_turn) {
                turn.subagents.push(subagent);
            }
        }
        let after_the_cut = cut_turn.map_or(TurnId(0), |turn| TurnId(turn.0 + 1));
        let from = ids.iter().copied().fold(after_the_cut, TurnId::min);
        let to = before.and(ids.iter().copied().max()).unwrap_or(TurnId(i64::MAX));
        for end in db.broken_turns(id, from..=to, 2 * ENTRIES_ON_A_PAGE as i64).await? {
            match turns.iter_mut().find(|turn| turn.id == end.turn) {
                Some(turn) => turn.end = Some(end),
                // It failed before it had written anything, as when there is no model.
                None if end.state == FinalState::Failed => {
                    let place = turns.iter().take_while(|turn| turn.id < end.turn).count();
                    let turn = Turn::of(end.turn, Vec::new());
                    turns.insert(place, Turn { end: Some(end), ..turn });
                }
                None => {}
            }
        }
        Ok(Self { turns, earlier })
    }

    pub fn show(&self, secrets: &Secrets) -> Markup {
        html! {
            @if self.turns.is_empty() { p.card.dim { "Nothing has been said to the model here. Commands are not kept." } }
            @for turn in &self.turns { (turn.show(secrets)) }
        }
    }
}

impl Turn {
    fn of(id: TurnId, entries: Vec<Entry>) -> Self {
        Self { id, entries, subagents: Vec::new(), end: None }
    }

    fn show(&self, secrets: &Secrets) -> Markup {
        html! {
            section.turn {
                @for (entry, after) in self.entries.iter().zip(1..) { (show_entry(entry, &self.entries[after..], secrets)) }
                @if !self.subagents.is_empty() {
                    .bar { @for it in &self.subagents { a.button href=(format!("/conversations/{}", it.id)) { (title(it)) } } }
                }
                @match &self.end {
                    Some(BrokenTurn { state: FinalState::Stopped, .. }) => p.dim { "This turn was stopped." },
                    Some(BrokenTurn { cause, .. }) => p.card.wrong.lines {
                        strong.bad { "This turn failed. " }
                        (secrets.blank(cause.as_deref().unwrap_or("The chat was told why.")))
                    },
                    None => {},
                }
            }
        }
    }
}

/// `later` are the entries of its turn that follow it.
fn show_entry(entry: &Entry, later: &[Entry], secrets: &Secrets) -> Markup {
    match entry {
        Entry::User { text, .. } if entry.is_notice() => {
            let text = secrets.blank(text);
            // Between the heading, the mark and the fence, which are for the model.
            let lines: Vec<&str> = text.lines().collect();
            let words = lines.get(3..lines.len().saturating_sub(1)).unwrap_or(&lines);
            html! { .card.said { p.dim { (lines[0]) } p.lines { (words.join("\n")) } } }
        }
        Entry::User { text, images } => {
            let text = secrets.blank(text);
            let (heading, words) = text.split_once('\n').unwrap_or(("", &text));
            html! {
                .card.said.user {
                    p.dim { (heading) }
                    p.lines { (words) @if !images.is_empty() { "\n[" (text::counted(images.len(), "picture")) "]" } }
                }
            }
        }
        Entry::Reply(reply) => {
            // A call's id is unique only within its reply.
            let step = later.split(|it| matches!(it, Entry::Reply(_))).next().unwrap_or_default();
            html! {
                @if !reply.text.is_empty() { p.card.said.lines { (secrets.blank(&reply.text)) } }
                @for call in &reply.calls { (show_call(call, step, secrets)) }
            }
        }
        Entry::Undone => html! { p.dim { "A turn was set aside by /undo or /retry." } },
        Entry::SetAside => html! { p.bad { "This turn crashed the gateway and was set aside." } },
        Entry::Result { .. } | Entry::Asked { .. } | Entry::Started { .. } => html! {},
    }
}

fn show_call(call: &Call, step: &[Entry], secrets: &Secrets) -> Markup {
    let folded = |label: Markup, whole: String| {
        html! { details { summary { (label) " " span.dim { (text::one_line(&whole, 100)) } } pre { (whole) } } }
    };
    let was_asked =
        step.iter().any(|it| matches!(it, Entry::Asked { call: id, .. } if *id == call.id));
    let result = step.iter().find_map(|entry| match entry {
        Entry::Result { call: id, text, failed, .. } if *id == call.id => Some((text, *failed)),
        _ => None,
    });
    html! {
        .call {
            (folded(html! { strong { (call.name) } }, secrets.blank_arguments(&call.arguments)))
            @if was_asked { p.dim { "An owner was asked." } }
            @match result {
                Some((text, true)) => (folded(html! { strong.bad { "Failed" } }, secrets.blank(text))),
                Some((text, false)) => (folded(html! { "Result" }, secrets.blank(text))),
                None => p.dim { "It has no result." },
            }
        }
    }
}
