//! Builds a page's tree: html5gum cuts the page into tokens, and html5ever arranges them.
//!
//! html5ever's own tokenizer would take two thirds of the time. It still gets the rare pages on
//! which the two would differ, so the tree is the one of [`Document::from`]. One difference is
//! known: after faulty markup, as in `<pre>&#10`, only html5ever keeps a first line break.
//!
//! Generic code is compiled with the settings of the crate that uses it. This is a crate of its own
//! so that the parser is compiled for speed, while the rest of Lapwing is compiled for size.

use std::{borrow::Cow, mem};

use dom_query::{Document, NodeId};
use html5ever::{
    Attribute, QualName, ns,
    tendril::StrTendril,
    tokenizer::{Doctype, Tag, TagKind, Token, TokenSink, TokenSinkResult, states::RawKind},
    tree_builder::{TreeBuilder, TreeBuilderOpts},
};
use html5gum::{Emitter, State, Tokenizer};

pub fn parse(html: &str) -> Document {
    quickly(html).unwrap_or_else(|| Document::from(html))
}

/// `None` for a page with a NUL, a byte order mark or a processing instruction.
fn quickly(html: &str) -> Option<Document> {
    let has = |part: &str| memchr::memmem::find(html.as_bytes(), part.as_bytes()).is_some();
    if has("\0") || has("\u{feff}") {
        return None;
    }
    let options = TreeBuilderOpts { scripting_enabled: false, ..Default::default() };
    let builder = TreeBuilder::new(Document::default(), options);
    let feeder = Feeder { builder: &builder, next: Pending::default() };
    let has_an_instruction = Tokenizer::new_with_emitter(html, feeder).next().is_some();
    (!has_an_instruction).then_some(builder.sink)
}

/// Collects the pieces of each token, and hands it to the builder.
struct Feeder<'a> {
    builder: &'a TreeBuilder<NodeId, Document>,
    next: Pending,
}

/// What has been read and not yet handed on. A piece may end inside a character.
#[derive(Default)]
struct Pending {
    text: Vec<u8>,
    /// Of a tag or a doctype, or else a comment's text.
    name: Vec<u8>,
    last_start_tag: Vec<u8>,
    is_an_end_tag: bool,
    is_self_closing: bool,
    attributes: Vec<Attribute>,
    attribute_name: Vec<u8>,
    attribute_value: Vec<u8>,
    public_id: Option<Vec<u8>>,
    system_id: Option<Vec<u8>>,
    forces_quirks: bool,
    /// `<?` has been read, and has not turned out to begin a comment, as `<?xml` does.
    may_be_an_instruction: bool,
    had_an_instruction: bool,
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn tendril(bytes: &[u8]) -> StrTendril {
    StrTendril::from_slice(&text(bytes))
}

impl Feeder<'_> {
    /// Returns the state in which the builder wants the next token to be read.
    fn hand_on(&mut self, token: Token) -> Option<State> {
        if !self.next.text.is_empty() {
            let _ = self.builder.process_token(Token::CharacterTokens(tendril(&self.next.text)), 1);
            self.next.text.clear();
        }
        match self.builder.process_token(token, 1) {
            TokenSinkResult::Plaintext => Some(State::PlainText),
            TokenSinkResult::RawData(RawKind::Rcdata) => Some(State::RcData),
            TokenSinkResult::RawData(RawKind::Rawtext) => Some(State::RawText),
            TokenSinkResult::RawData(_) => Some(State::ScriptData),
            TokenSinkResult::Continue
            | TokenSinkResult::Script(_)
            | TokenSinkResult::EncodingIndicator(_) => None,
        }
    }
}

impl Pending {
    fn begin_tag(&mut self, is_an_end_tag: bool) {
        self.name.clear();
        self.attributes.clear();
        self.attribute_name.clear();
        self.is_an_end_tag = is_an_end_tag;
        self.is_self_closing = false;
    }

    /// Of two attributes with one name, the first counts.
    fn end_attribute(&mut self) {
        if !self.attribute_name.is_empty() {
            let name = QualName::new(None, ns!(), text(&self.attribute_name).into());
            if self.attributes.iter().all(|it| it.name != name) {
                self.attributes.push(Attribute { name, value: tendril(&self.attribute_value) });
            }
        }
        self.attribute_name.clear();
        self.attribute_value.clear();
    }
}

impl Emitter for Feeder<'_> {
    /// A processing instruction, which html5ever takes for a comment.
    type Token = ();

    fn pop_token(&mut self) -> Option<()> {
        self.next.had_an_instruction.then_some(())
    }

    fn emit_string(&mut self, piece: &[u8]) {
        self.next.text.extend_from_slice(piece);
    }

    fn emit_eof(&mut self) {
        self.next.had_an_instruction = self.next.may_be_an_instruction;
        self.hand_on(Token::EOFToken);
        self.builder.end();
    }

    fn init_start_tag(&mut self) {
        self.next.begin_tag(false);
    }

    fn init_end_tag(&mut self) {
        self.next.begin_tag(true);
    }

    fn push_tag_name(&mut self, piece: &[u8]) {
        self.next.name.extend_from_slice(piece);
    }

    fn set_self_closing(&mut self) {
        self.next.is_self_closing = true;
    }

    fn init_attribute(&mut self) {
        self.next.end_attribute();
    }

    fn push_attribute_name(&mut self, piece: &[u8]) {
        self.next.attribute_name.extend_from_slice(piece);
    }

    fn push_attribute_value(&mut self, piece: &[u8]) {
        self.next.attribute_value.extend_from_slice(piece);
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        let next = &mut self.next;
        next.end_attribute();
        let tag = Tag {
            kind: if next.is_an_end_tag { TagKind::EndTag } else { TagKind::StartTag },
            name: text(&next.name).into(),
            self_closing: next.is_self_closing,
            // Unlike the list that has grown, this one has no room to spare.
            attrs: next.attributes.drain(..).collect(),
            had_duplicate_attributes: false,
        };
        if !next.is_an_end_tag {
            mem::swap(&mut next.last_start_tag, &mut next.name);
        }
        self.hand_on(Token::TagToken(tag))
    }

    fn set_last_start_tag(&mut self, name: Option<&[u8]>) {
        self.next.last_start_tag = name.unwrap_or_default().to_vec();
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.next.is_an_end_tag && self.next.name == self.next.last_start_tag
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&mut self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }

    fn init_comment(&mut self) {
        self.next.may_be_an_instruction = false;
        self.next.name.clear();
    }

    fn push_comment(&mut self, piece: &[u8]) {
        self.next.name.extend_from_slice(piece);
    }

    fn emit_current_comment(&mut self) {
        self.hand_on(Token::CommentToken(tendril(&self.next.name)));
    }

    fn init_doctype(&mut self) {
        self.next.name.clear();
        (self.next.public_id, self.next.system_id) = (None, None);
        self.next.forces_quirks = false;
    }

    fn push_doctype_name(&mut self, piece: &[u8]) {
        self.next.name.extend_from_slice(piece);
    }

    fn set_doctype_public_identifier(&mut self, start: &[u8]) {
        self.next.public_id = Some(start.to_vec());
    }

    fn push_doctype_public_identifier(&mut self, piece: &[u8]) {
        self.next.public_id.get_or_insert_default().extend_from_slice(piece);
    }

    fn set_doctype_system_identifier(&mut self, start: &[u8]) {
        self.next.system_id = Some(start.to_vec());
    }

    fn push_doctype_system_identifier(&mut self, piece: &[u8]) {
        self.next.system_id.get_or_insert_default().extend_from_slice(piece);
    }

    fn set_force_quirks(&mut self) {
        self.next.forces_quirks = true;
    }

    fn emit_current_doctype(&mut self) {
        let Pending { name, public_id, system_id, forces_quirks, .. } = &self.next;
        self.hand_on(Token::DoctypeToken(Doctype {
            name: (!name.is_empty()).then(|| tendril(name)),
            public_id: public_id.as_deref().map(tendril),
            system_id: system_id.as_deref().map(tendril),
            force_quirks: *forces_quirks,
        }));
    }

    fn init_processing_instruction(&mut self) {
        self.next.may_be_an_instruction = true;
    }

    fn push_processing_instruction_target(&mut self, _: &[u8]) {}

    fn push_processing_instruction_data(&mut self, _: &[u8]) {}

    fn emit_current_processing_instruction(&mut self) {
        self.next.had_an_instruction = true;
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn emit_error(&mut self, _: html5gum::Error) {}
}

#[cfg(test)]
mod tests;
