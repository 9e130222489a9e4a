//! Reaching all of a long list, a page at a time.

use anyhow::{Context, Result};
use maud::{Markup, html};

use super::address::Local;

pub struct Pager<'a> {
    here: &'a Local,
    /// The query's key for how many to skip.
    key: &'static str,
    pub skip: usize,
    pub size: usize,
    total: usize,
}

impl<'a> Pager<'a> {
    /// Beyond the end, as after a list has shrunk, it shows the last page.
    pub fn new(here: &'a Local, key: &'static str, size: usize, total: usize) -> Result<Self> {
        let skip = here.get(key).map(|it| it.parse::<usize>()).transpose();
        let skip = skip.ok().with_context(|| format!("`{key}` must be a whole number"))?;
        let mut pager = Self { here, key, skip: skip.unwrap_or(0), size, total };
        if pager.skip >= total {
            pager.skip = pager.last();
        }
        Ok(pager)
    }

    fn last(&self) -> usize {
        self.total.saturating_sub(1) / self.size * self.size
    }

    fn end(&self) -> usize {
        self.total.min(self.skip + self.size)
    }

    /// `all` is the list that was counted.
    pub fn of<'l, T>(&self, all: &'l [T]) -> &'l [T] {
        &all[self.skip..self.end()]
    }

    /// `anchor` is the id of the list.
    pub fn links(&self, anchor: &str) -> Markup {
        let to = |skip: usize| self.here.with(self.key, &skip.to_string()).at(anchor);
        html! {
            @if self.skip > 0 || self.end() < self.total {
                nav.pager aria-label=(format!("Pages of {anchor}")) {
                    span.dim { (self.skip + 1) "–" (self.end()) " of " (self.total) }
                    @if self.skip > self.size { a.button href=(to(0)) { "First" } }
                    @if self.skip > 0 { a.button rel="prev" href=(to(self.skip.saturating_sub(self.size))) { "Previous" } }
                    @if self.end() < self.total { a.button rel="next" href=(to(self.end())) { "Next" } }
                    @if self.end() < self.last() { a.button href=(to(self.last())) { "Last" } }
                }
            }
        }
    }
}
