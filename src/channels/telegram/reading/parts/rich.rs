//! Flattens a rich message into Markdown.
//!
//! A block or a node is read by the fields that it has, so most kinds yet to come are read too.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Part;
use crate::channels::telegram::{
    lenient::Lenient,
    reading::{Found, entities::Style, joined, unknown},
};

/// Telegram's limit on the columns of a table.
const WIDEST_SPAN: usize = 20;

/// The kinds of block whose other fields are only about looks.
const KNOWN_BLOCKS: &str = "paragraph heading pre footer divider mathematical_expression anchor \
    list blockquote expandable_blockquote pullquote collage slideshow table details map buttons \
    animation audio document photo video voice_note thinking";

/// The kinds of node whose other fields repeat their words or are not shown.
const KNOWN_NODES: &str = "anchor anchor_link reference reference_link date_time custom_emoji \
    hashtag cashtag bot_command bank_card_number";

#[derive(Deserialize)]
pub struct RichMessage {
    blocks: Vec<Lenient<Block>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    #[serde(rename = "type")]
    kind: String,
    summary: Option<Inline>,
    text: Option<Inline>,
    expression: Option<String>,
    language: Option<String>,
    size: Option<usize>,
    blocks: Vec<Lenient<Block>>,
    items: Vec<Lenient<Item>>,
    cells: Vec<Vec<Cell>>,
    buttons: Vec<Inline>,
    caption: Option<Inline>,
    credit: Option<Inline>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
struct Item {
    label: Option<String>,
    blocks: Vec<Lenient<Block>>,
    #[serde(default)]
    has_checkbox: bool,
    #[serde(default)]
    is_checked: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cell {
    text: Option<Inline>,
    is_header: bool,
    colspan: usize,
    rowspan: usize,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Inline {
    Plain(String),
    Run(Vec<Inline>),
    Node(Box<Node>),
    Odd(Value),
}

/// Styled words. A caption and a button have the same shape, without a type.
#[derive(Deserialize)]
pub struct Node {
    #[serde(alias = "alternative_text")]
    text: Option<Inline>,
    expression: Option<String>,
    credit: Option<Inline>,
    button: Option<Inline>,
    #[serde(flatten)]
    style: Style,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl RichMessage {
    pub fn read(&self, found: &mut Found) -> String {
        blocks(&self.blocks, found).join("\n\n")
    }
}

fn blocks(all: &[Lenient<Block>], found: &mut Found) -> Vec<String> {
    let read = all.iter().map(|block| match block {
        Lenient::Known(block) => block.read(found),
        Lenient::Odd(value) => unknown::describe("block", value),
    });
    read.filter(|words| !words.is_empty()).collect()
}

impl Block {
    fn read(&self, found: &mut Found) -> String {
        let mut lines = vec![inline(&self.summary, found), inline(&self.text, found)];
        lines.extend(self.expression.iter().map(|expression| format!("$${expression}$$")));
        lines.extend(blocks(&self.blocks, found));
        lines.extend(self.items.iter().map(|item| match item {
            Lenient::Known(item) => item.read(found),
            Lenient::Odd(value) => unknown::describe("item", value),
        }));
        lines.push(table(&self.cells, found));
        lines.push(buttons(&self.buttons, found));
        let mut unread = Map::new();
        for (name, value) in &self.rest {
            match Part::parse(name, value) {
                Some(part) => lines.push(in_place(&part, found)),
                None => drop(unread.insert(name.clone(), value.clone())),
            }
        }
        // A block's medium is in the field that is named like the block.
        if !is_among(KNOWN_BLOCKS, &self.kind) || unread.contains_key(&self.kind) {
            let has_words = lines.iter().any(|line| !line.is_empty());
            let unread = unread.into();
            if !has_words || unknown::has_words(&unread) {
                lines.push(unknown::describe(&self.kind, &unread));
            }
        }
        lines.push(inline(&self.caption, found));
        lines.push(credit(&self.credit, found));
        self.marked(joined(lines, "\n"))
    }

    fn marked(&self, words: String) -> String {
        match self.kind.as_str() {
            "heading" => format!("{} {words}", "#".repeat(self.size.unwrap_or(1).clamp(1, 6))),
            "pre" => format!("```{}\n{words}\n```", self.language.as_deref().unwrap_or_default()),
            "divider" => "---".to_owned(),
            kind if kind.ends_with("quote") => format!("> {}", words.replace('\n', "\n> ")),
            _ => words,
        }
    }
}

/// Files reach the model after the words, so each leaves its number where it stood.
fn in_place(part: &Part, found: &mut Found) -> String {
    let before = found.files.len();
    let words = part.read(found);
    let place =
        found.files.get(before).map(|file| format!("[attachment {}: {}]", before + 1, file.name));
    joined(place.into_iter().chain([words]), " ")
}

impl Item {
    fn read(&self, found: &mut Found) -> String {
        let label = self.label.as_deref().filter(|label| !label.is_empty()).unwrap_or("-");
        let checkbox = match (self.has_checkbox, self.is_checked) {
            (_, true) => " [x]",
            (true, false) => " [ ]",
            (false, false) => "",
        };
        let words = blocks(&self.blocks, found).join("\n").replace('\n', "\n  ");
        format!("{label}{checkbox} {words}")
    }
}

/// Leaves a gap wherever a merged cell reaches, so that every value stays under its heading.
fn table(rows: &[Vec<Cell>], found: &mut Found) -> String {
    let mut lines = Vec::new();
    // For each column, the first row that no merged cell from above reaches.
    let mut free_from: Vec<usize> = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        let mut columns = Vec::new();
        for cell in row {
            while free_from.get(columns.len()).is_some_and(|free| *free > number) {
                columns.push(String::new());
            }
            let start = columns.len();
            let end = start + cell.colspan.clamp(1, WIDEST_SPAN);
            columns.push(inline(&cell.text, found).replace('|', "\\|").replace('\n', " "));
            columns.resize(end, String::new());
            free_from.resize(free_from.len().max(end), 0);
            free_from[start..end].fill(number.saturating_add(cell.rowspan));
        }
        lines.push(format!("| {} |", columns.join(" | ")));
        if number == 0 && row.iter().all(|cell| cell.is_header) {
            lines.push(format!("|{}", " --- |".repeat(columns.len())));
        }
    }
    lines.join("\n")
}

pub fn buttons(row: &[Inline], found: &mut Found) -> String {
    joined(row.iter().map(|button| format!("[button: {}]", button.read(found))), " ")
}

fn credit(text: &Option<Inline>, found: &mut Found) -> String {
    text.as_ref().map(|text| format!("— {}", text.read(found))).unwrap_or_default()
}

fn inline(text: &Option<Inline>, found: &mut Found) -> String {
    text.as_ref().map(|text| text.read(found)).unwrap_or_default()
}

impl Inline {
    fn read(&self, found: &mut Found) -> String {
        match self {
            Self::Plain(text) => text.clone(),
            Self::Run(all) => all.iter().map(|text| text.read(found)).collect(),
            Self::Node(node) => node.read(found),
            Self::Odd(value) => unknown::describe("text", value),
        }
    }
}

impl Node {
    fn read(&self, found: &mut Found) -> String {
        let mut label = inline(&self.text, found);
        label.extend(self.expression.iter().map(|expression| format!("${expression}$")));
        label += &buttons(self.button.as_slice(), found);
        found.mentions.extend(self.style.mention(&label));
        let (before, after) = self.style.around(&label);
        let mut words = vec![format!("{before}{label}{after}"), credit(&self.credit, found)];
        let kind = &self.style.kind;
        let rest = self.rest.clone().into();
        if !kind.is_empty()
            && !is_among(KNOWN_NODES, kind)
            && (unknown::has_words(&rest) || self.text.is_none() && words.concat().is_empty())
        {
            words.push(unknown::describe(kind, &rest));
        }
        joined(words, " ")
    }
}

fn is_among(names: &str, kind: &str) -> bool {
    names.split_whitespace().any(|name| name == kind)
}
