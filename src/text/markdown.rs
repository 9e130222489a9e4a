//! Reads Markdown into characters that each carry their formatting.
//!
//! Any run of such characters can be rendered by itself, which is what lets a long reply be cut
//! anywhere and still give valid markup.

use std::rc::Rc;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

/// Ordered from the outermost to the innermost.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Quote,
    Block(String),
    Link(String),
    Bold,
    Italic,
    Strike,
    Code,
}

pub type Styled = (char, Rc<[Mark]>);

const LONGEST_LINK: usize = 800;
/// Each piece of text costs as much as there are tags open around it.
const DEEPEST: usize = 40;

pub fn plain(text: &str) -> Vec<Styled> {
    let mut reader = Reader::default();
    reader.write(text);
    reader.out
}

/// Markdown that is nested deeper than anyone would write is shown as it is.
pub fn parse(source: &str) -> Vec<Styled> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut reader = Reader::default();
    let mut depth = 0_usize;
    for event in Parser::new_ext(source, options) {
        match event {
            Event::Start(_) if depth == DEEPEST => return plain(source),
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            _ => {}
        }
        reader.event(event);
    }
    reader.out
}

#[derive(Default)]
struct Reader {
    out: Vec<Styled>,
    open: Vec<Mark>,
    /// Line ends owed before the next text.
    breaks: usize,
    /// The next number of each open list, or `None` for bullets.
    lists: Vec<Option<u64>>,
    after_bullet: bool,
    table: Option<Vec<Vec<String>>>,
    code: Option<String>,
    /// For each open link: where its text starts, and its target if that must be spelled out.
    links: Vec<(usize, Option<String>)>,
}

impl Reader {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => self.write(&text),
            Event::Code(text) => self.marked(Mark::Code, &text),
            Event::SoftBreak | Event::HardBreak => self.write("\n"),
            Event::TaskListMarker(done) => self.write(if done { "☑ " } else { "☐ " }),
            Event::Rule => {
                self.gap(2);
                self.write("———");
                self.gap(2);
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock => self.gap(2),
            Tag::Heading { .. } => {
                self.gap(2);
                self.open.push(Mark::Bold);
            }
            Tag::BlockQuote(_) => {
                self.gap(2);
                self.open.push(Mark::Quote);
            }
            Tag::CodeBlock(kind) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                let legal = |c: &char| c.is_ascii_alphanumeric() || "+#-_".contains(*c);
                self.after_bullet = false;
                self.gap(2);
                self.open.push(Mark::Block(info.chars().take_while(legal).take(20).collect()));
                self.code = Some(String::new());
            }
            Tag::List(first) => {
                self.gap(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push(first);
            }
            Tag::Item => self.bullet(),
            Tag::Table(_) => self.table = Some(Vec::new()),
            Tag::TableHead | Tag::TableRow => {
                self.table.iter_mut().for_each(|t| t.push(Vec::new()))
            }
            Tag::TableCell => {
                if let Some(row) = self.table.as_mut().and_then(|table| table.last_mut()) {
                    row.push(String::new());
                }
            }
            Tag::Emphasis => self.open.push(Mark::Italic),
            Tag::Strong => self.open.push(Mark::Bold),
            Tag::Strikethrough => self.open.push(Mark::Strike),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.start_link(&dest_url),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.gap(2),
            TagEnd::Heading(_) | TagEnd::BlockQuote(_) | TagEnd::CodeBlock => {
                if let Some(code) = self.code.take() {
                    self.write(code.trim_end_matches('\n'));
                }
                self.open.pop();
                self.gap(2);
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.after_bullet = false;
                self.gap(if self.lists.is_empty() { 2 } else { 1 });
            }
            TagEnd::Table => {
                let rows = self.table.take().unwrap_or_default();
                self.after_bullet = false;
                self.gap(2);
                self.marked(Mark::Block(String::new()), &aligned(&rows));
                self.gap(2);
            }
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => drop(self.open.pop()),
            TagEnd::Link | TagEnd::Image => self.end_link(),
            _ => {}
        }
    }

    fn bullet(&mut self) {
        self.after_bullet = false;
        self.gap(1);
        let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(8));
        let bullet = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}.", std::mem::replace(number, *number + 1)),
            _ => "•".to_owned(),
        };
        self.write(&format!("{indent}{bullet} "));
        self.after_bullet = true;
    }

    fn start_link(&mut self, target: &str) {
        let web = url::Url::parse(target).ok().filter(|url| {
            // Telegram silently drops a link to a host with no dot, such as `localhost`.
            let has_dot = url.host_str().is_some_and(|host| host.trim_matches('.').contains('.'));
            matches!(url.scheme(), "http" | "https")
                && has_dot
                && url.as_str().len() <= LONGEST_LINK
        });
        // Links cannot nest, and a table is drawn as code, which cannot hold one.
        match web.filter(|_| self.links.is_empty() && self.table.is_none()) {
            Some(url) => {
                self.open.push(Mark::Link(url.into()));
                self.links.push((self.out.len(), None));
            }
            None => self.links.push((self.out.len(), Some(target.to_owned()))),
        }
    }

    fn end_link(&mut self) {
        let Some((start, spelled_out)) = self.links.pop() else { return };
        let text: String = self.out.iter().skip(start).map(|(c, _)| c).collect();
        match spelled_out {
            Some(target) if target.is_empty() || text.trim() == target => {}
            Some(target) => self.write(&format!(" ({target})")),
            None => {
                if let Some(Mark::Link(target)) = self.open.pop()
                    && text.trim().is_empty()
                {
                    self.write(&target);
                }
            }
        }
    }

    fn gap(&mut self, lines: usize) {
        if !self.after_bullet {
            self.breaks = self.breaks.max(lines);
        }
    }

    fn marked(&mut self, mark: Mark, text: &str) {
        self.open.push(mark);
        self.write(text);
        self.open.pop();
    }

    fn write(&mut self, text: &str) {
        let cell = self.table.as_mut().and_then(|table| table.last_mut()?.last_mut());
        if let Some(buffer) = self.code.as_mut().or(cell) {
            buffer.push_str(text);
            return;
        }
        let marks = self.marks();
        let breaks = std::mem::take(&mut self.breaks);
        if let Some((_, before)) = self.out.last().filter(|_| breaks > 0) {
            let quoted = before.contains(&Mark::Quote) && marks.contains(&Mark::Quote);
            let between: Rc<[Mark]> = quoted.then_some(Mark::Quote).into_iter().collect();
            let present = self.out.iter().rev().take_while(|(c, _)| *c == '\n').count();
            self.out.extend(std::iter::repeat_n(('\n', between), breaks.saturating_sub(present)));
        }
        self.after_bullet = false;
        self.out.extend(text.chars().map(|c| (c, marks.clone())));
    }

    /// The open marks, less the combinations that Telegram does not allow.
    fn marks(&self) -> Rc<[Mark]> {
        let mut marks = self.open.clone();
        marks.sort();
        marks.dedup();
        if marks.iter().any(|mark| matches!(mark, Mark::Link(_))) {
            marks.retain(|mark| *mark != Mark::Code);
        } else if marks.contains(&Mark::Code) {
            marks.retain(|mark| matches!(mark, Mark::Quote | Mark::Code));
        } else if marks.iter().any(|mark| matches!(mark, Mark::Block(_))) {
            marks.retain(|mark| matches!(mark, Mark::Block(_)));
        }
        marks.into()
    }
}

fn aligned(rows: &[Vec<String>]) -> String {
    // One long cell must not pad every row to its width.
    const WIDEST: usize = 40;
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.width()).max().unwrap_or(0).min(WIDEST)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded = row.iter().zip(&widths).map(|(cell, width)| {
            format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())))
        });
        padded.collect::<Vec<_>>().join(" | ").trim_end().to_owned()
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    let rule = widths.iter().map(|width| "-".repeat(*width)).collect::<Vec<_>>().join("-+-");
    lines.insert(lines.len().min(1), rule);
    lines.join("\n")
}
