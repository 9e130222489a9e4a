//! A job's keys as the fields of a form, made from how its spec declares them.

use std::collections::BTreeMap;

use maud::{Markup, html};
use strum::VariantNames;

use crate::{
    domain::Chat,
    jobs::{
        Kind, WITHHELD,
        keys::{Key, Shape},
    },
    watches::{Options, RuleName},
};

/// By key.
pub type Texts = BTreeMap<String, String>;

/// In the order in which they are shown. The rest are folded away.
fn everyday(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Watch => &["url", "name", "every", "when", "value", "select", "tags", "to"],
        Kind::Schedule => &["say", "at", "every", "name", "to"],
    }
}

pub struct Fields<'a> {
    pub kind: Kind,
    pub texts: &'a Texts,
    /// A key, and what is wrong with it.
    pub error: Option<(&'a str, &'a str)>,
    /// For `to` to choose from.
    pub chats: &'a [Chat],
}

/// Whether the form has a field for it.
pub fn is_settable(kind: Kind, name: &str) -> bool {
    kind.has(name) && !WITHHELD.contains(&name)
}

impl Fields<'_> {
    pub fn show(&self) -> Markup {
        let schema = self.kind.schema().to_value();
        let field = |key: &Key| {
            self.field(key, schema["properties"][&key.name]["description"].as_str().unwrap_or(""))
        };
        let keys = || self.kind.keys().iter().filter(|key| is_settable(self.kind, &key.name));
        let first = everyday(self.kind);
        let rest: Vec<&Key> = keys().filter(|key| !first.contains(&&*key.name)).collect();
        let set: Vec<&str> =
            rest.iter().map(|key| &*key.name).filter(|key| !self.text(key).is_empty()).collect();
        let hides_the_error = self.error.is_some_and(|(key, _)| !first.contains(&key));
        html! {
            @for key in WITHHELD.into_iter().filter(|key| !self.text(key).is_empty()) {
                div {
                    p { strong { (key) } " " span.dim { "can be changed only in a chat or a jobs file" } }
                    pre { (self.text(key)) }
                }
            }
            .fields { @for key in first.iter().filter_map(|name| keys().find(|key| key.name == *name)) { (field(key)) } }
            details open[hides_the_error] {
                summary { "More settings" @if !set.is_empty() { " " span.dim { "(" (set.join(", ")) ")" } } }
                .fields { @for key in rest { (field(key)) } }
            }
            datalist #chats { @for chat in self.chats { option value=(chat.place.address) { (chat.place.name) } } }
        }
    }

    fn text(&self, key: &str) -> &str {
        self.texts.get(key).map_or("", String::as_str)
    }

    fn field(&self, key: &Key, help: &str) -> Markup {
        let name = key.name.as_str();
        let text = self.text(name);
        let error = self.error.filter(|(at, _)| *at == name).map(|(_, why)| why);
        let is_wrong = error.is_some();
        let invalid = is_wrong.then_some("true");
        let id = format!("key-{name}");
        let notes = format!("about-{name}");
        let example = Options::EXAMPLES.iter().find(|it| it.0 == name && self.kind == Kind::Watch);
        let example = example.map(|it| format!("e.g. {}", it.1.trim_matches(['"', '\''])));
        let choices = match key.shape {
            Shape::Flag => &["true", "false"],
            _ if name == "when" => RuleName::VARIANTS,
            _ => &[],
        };
        let has_lines = key.shape == Shape::Table
            || ["say", "body", "steps"].contains(&name)
            || text.contains('\n');
        html! {
            .field.wide[has_lines || name == "url"] {
                label for=(id) { (name) }
                @if !choices.is_empty() {
                    select id=(id) name=(name) aria-describedby=(notes) aria-invalid=[invalid] autofocus[is_wrong] {
                        option value="" { "default" }
                        @for choice in choices { option selected[*choice == text] { (choice) } }
                    }
                } @else if has_lines {
                    textarea id=(id) name=(name) rows="3" placeholder=[example] aria-describedby=(notes) aria-invalid=[invalid] autofocus[is_wrong] autocapitalize="none" spellcheck="false" { (text) }
                } @else {
                    input id=(id) name=(name) value=(text) placeholder=[example] list=[(name == "to").then_some("chats")] aria-describedby=(notes) aria-invalid=[invalid] autofocus[is_wrong] autocapitalize="none" spellcheck="false";
                }
                div id=(notes) {
                    @if let Some(error) = error { p.bad.lines role="alert" { (error) } }
                    p.dim { (help) }
                }
            }
        }
    }
}
