//! iCalendar's syntax: folded lines of properties, in nested components.

use crate::text;

/// Real calendars nest three deep.
const DEEPEST: usize = 16;

pub struct Property {
    /// In upper case, as are the parameters' names.
    name: String,
    parameters: Vec<(String, String)>,
    pub value: String,
}

#[derive(Default)]
pub struct Component {
    /// In upper case.
    pub name: String,
    properties: Vec<Property>,
    pub children: Vec<Component>,
    /// Lines that are no property.
    pub stray_lines: Vec<String>,
    pub is_closed: bool,
}

impl Property {
    fn parse(line: &str) -> Option<Self> {
        let mut is_quoted = false;
        let mut is_unquoted = |c: char, mark: char| {
            is_quoted ^= c == '"';
            c == mark && !is_quoted
        };
        let (head, value) = line.split_once(|c| is_unquoted(c, ':'))?;
        let mut parts = head.split(|c| is_unquoted(c, ';'));
        let name = parts.next()?.to_uppercase();
        let parameter = |part: &str| {
            let (name, value) = part.split_once('=')?;
            Some((name.to_uppercase(), value.trim_matches('"').to_owned()))
        };
        let parameters = parts.filter_map(parameter).collect();
        let is_a_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        is_a_name.then(|| Self { name, parameters, value: value.trim().to_owned() })
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// The value without its escapes.
    fn text(&self) -> String {
        let mut text = String::new();
        let mut chars = self.value.chars().peekable();
        while let Some(c) = chars.next() {
            text.push(match chars.next_if(|next| c == '\\' && "nN\\,;:\"".contains(*next)) {
                Some('n' | 'N') => '\n',
                Some(escaped) => escaped,
                None => c,
            });
        }
        text
    }
}

impl Component {
    /// The components at the top of a file.
    pub fn parse_all(file: &[u8], content_type: &str) -> Vec<Self> {
        let mut top = Vec::new();
        let mut open: Vec<Self> = Vec::new();
        let text = text::decode_page(&unfolded(file), content_type);
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            match Property::parse(line) {
                Some(property) if property.name == "BEGIN" && open.len() < DEEPEST => {
                    let name = property.value.to_uppercase();
                    // One that was left open must not swallow those after it.
                    if let Some(depth) = open.iter().position(|it| it.name == name) {
                        unwind(&mut open, depth, &mut top);
                    }
                    open.push(Self { name, ..Self::default() });
                }
                Some(property) if property.name == "END" => {
                    let name = property.value.to_uppercase();
                    if let Some(depth) = open.iter().position(|it| it.name == name) {
                        open[depth].is_closed = true;
                        unwind(&mut open, depth, &mut top);
                    }
                }
                property => match (open.last_mut(), property) {
                    (Some(inner), Some(property)) => inner.properties.push(property),
                    (Some(inner), None) => inner.stray_lines.push(line.to_owned()),
                    (None, _) => {}
                },
            }
        }
        unwind(&mut open, 0, &mut top);
        top
    }

    /// Its properties of that name, except for empty ones.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(move |it| it.name == name && !it.value.is_empty())
    }

    pub fn first(&self, name: &str) -> Option<&Property> {
        self.all(name).next()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.first(name).map(Property::text)
    }

    pub fn has(&self, name: &str, value: &str) -> bool {
        self.all(name).any(|it| it.value.eq_ignore_ascii_case(value))
    }

    pub fn children_named(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }
}

/// Hands each open component from `depth` on to its parent.
fn unwind(open: &mut Vec<Component>, depth: usize, top: &mut Vec<Component>) {
    while open.len() > depth
        && let Some(done) = open.pop()
    {
        open.last_mut().map_or(&mut *top, |parent| &mut parent.children).push(done);
    }
}

/// This comes before decoding, since some programs fold a line inside a character.
fn unfolded(file: &[u8]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(file.len());
    for line in file.split(|byte| matches!(byte, b'\r' | b'\n')) {
        match line {
            [] => {}
            [b' ' | b'\t', rest @ ..] => joined.extend(rest),
            _ if joined.is_empty() => joined.extend(line),
            _ => joined.extend([b'\n'].iter().chain(line)),
        }
    }
    joined
}
