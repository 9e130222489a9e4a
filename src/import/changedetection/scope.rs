//! A watch together with the tags whose settings it takes on.

use globset::GlobBuilder;

use super::data::{Data, Row, Watch};
use crate::import::lenient::Text;

pub struct Scope<'a> {
    pub(super) data: &'a Data,
    pub uuid: &'a str,
    pub(super) watch: &'a Watch,
    tags: Vec<&'a Row>,
}

impl<'a> Scope<'a> {
    pub(super) fn of(data: &'a Data, uuid: &'a str, watch: &'a Watch) -> Self {
        let named =
            watch.tags.iter().filter_map(|id| data.tags.iter().find(|tag| tag.uuid == id.0));
        let matching = data.tags.iter().filter(|tag| {
            let pattern = tag.watch.as_ref().ok().and_then(|it| it.url_match_pattern.given());
            pattern.is_some_and(|pattern| matches(pattern, &watch.url.0))
                && watch.tags.iter().all(|id| id.0 != tag.uuid)
        });
        Self { data, uuid, watch, tags: named.chain(matching).collect() }
    }

    pub(super) fn tags(&self) -> impl Iterator<Item = &'a Watch> {
        self.tags.iter().filter_map(|tag| tag.watch.as_ref().ok())
    }

    pub fn damaged_tags(&self) -> impl Iterator<Item = (&str, &anyhow::Error)> {
        self.tags.iter().filter_map(|tag| Some((tag.uuid.as_str(), tag.watch.as_ref().err()?)))
    }

    pub fn tag_names(&self) -> Vec<String> {
        // Once a watch has `tags`, its `tag` is only left over.
        let old = self.watch.tag.0.split(',').filter(|_| self.watch.tags.is_empty());
        let titles = self.tags.iter().filter_map(|tag| tag.title.clone());
        titles.chain(old.map(|name| name.trim().to_owned())).collect()
    }

    pub(super) fn any(&self, holds: impl Fn(&Watch) -> bool) -> bool {
        holds(self.watch) || self.tags().any(holds)
    }

    /// The watch's list, then its tags' and `more`, with each entry once.
    pub(super) fn all(&self, list: fn(&Watch) -> &Vec<Text>, more: &'a [Text]) -> Vec<&'a str> {
        let mut all = Vec::new();
        let entries = [self.watch].into_iter().chain(self.tags()).flat_map(list).chain(more);
        for entry in entries.filter_map(Text::given) {
            if !all.contains(&entry) {
                all.push(entry);
            }
        }
        all
    }
}

/// A pattern with wildcards covers the whole address, and one without is a part of it.
fn matches(pattern: &str, url: &str) -> bool {
    let (pattern, url) = (pattern.to_lowercase(), url.to_lowercase());
    match GlobBuilder::new(&pattern).backslash_escape(false).build() {
        Ok(glob) if pattern.contains(['*', '?', '[']) => glob.compile_matcher().is_match(&url),
        _ => url.contains(&pattern),
    }
}
