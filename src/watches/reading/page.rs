//! What is read from an HTML page: its text or its price, whole or in the part that is selected.

use std::collections::HashSet;

use anyhow::{Context, Result};
use dom_query::{Document, NodeRef};

use super::{
    Extract, Extracted, Hints, Keeps, Likeness, Reading, Text, Wanted, linked_data, list,
    login_needed, price,
    price::Shop,
    repeats,
    select::{Found, HIDDEN, Miss, Selector, in_json, text_of},
    suggest,
};
use crate::{
    errors::{bail, ensure},
    text, web,
    web::Scripting,
};

/// A page with a password field and less text than this is there only to log in.
const LOGIN_PAGE_BYTES: usize = 1500;

/// A page that refreshes to another address, with less text than this, has no content of its own.
const FORWARDING_PAGE_BYTES: usize = 100;

/// A page with more text than this is no challenge, forwarder or shell.
const FULL_PAGE_BYTES: usize = 2400;

pub const NEEDS_JAVASCRIPT: &str = "the page needs JavaScript to show its content";

/// What the browser has found hidden. In a plain page, what is hidden may be waiting for a script.
const HIDDEN_BY_STYLE: &str = "[hidden=by-style], [hidden=by-style] :not(script)";

const CHALLENGES: [&str; 12] = [
    "just a moment",
    "one moment, please",
    "attention required",
    "checking your browser",
    "you are human",
    "you are a human",
    "not a robot",
    "are you a robot",
    "captcha",
    "enable javascript and cookies",
    "unusual traffic",
    "access denied",
];

impl Extract {
    pub(super) fn read_page(
        &self,
        html: &str,
        selector: Option<&Selector<'_>>,
        keeps: Keeps,
    ) -> Result<Extracted> {
        let page = lapwing_html::parse(html);
        self.check_login(&page)?;
        if self.wanted.is_a_number() || self.wanted == Wanted::Stock {
            price::apply_strikes(&page);
        }
        let note = self.remove_from(&page)?;
        let extracted = match selector {
            None => self.read_whole(&page, keeps)?,
            Some(selector) => self.read_part(&page, selector, keeps)?,
        };
        Ok(Extracted { hints: format!("{note}{}", extracted.hints), ..extracted })
    }

    fn read_part(&self, page: &Document, selector: &Selector, keeps: Keeps) -> Result<Extracted> {
        let mut likeness = None;
        let mut finds_elements = false;
        // The whole selector looks at every element's ancestors, so it is not run in vain.
        let first = page.select_single("[hidden=by-style]");
        let hidden = if first.exists() { page.select(HIDDEN_BY_STYLE) } else { first };
        // They are emptied and not removed, since a selector may count them.
        for element in hidden.nodes() {
            let words = element.children().into_iter().filter(NodeRef::is_text);
            words.for_each(|it| it.remove_from_parent());
        }
        let found = match selector {
            Selector::JsonPath(path) => {
                let blocks = linked_data::blocks(page);
                let found: Result<Vec<_>> = blocks.iter().map(|data| in_json(data, path)).collect();
                let found = Some(found?.concat()).filter(|found| !found.is_empty());
                found.map(|found| Reading::Text(Text::new(&found.join("\n"), keeps)))
            }
            Selector::Markup(query) => match query.find(page)? {
                Found::Elements(mut elements) => {
                    finds_elements = !elements.is_empty();
                    let hidden: HashSet<_> = hidden.nodes().iter().map(|it| it.id).collect();
                    elements.retain(|it| !hidden.contains(&it.id) || it.has_attr("content"));
                    likeness = Likeness::of(&elements);
                    match self.wanted_of_markup() {
                        Wanted::List => self.read_list(page, &elements, keeps)?,
                        _ if self.is_unfilled(page, &elements) => {
                            bail!("`select` finds only a placeholder: {}", text_of(&elements))
                        }
                        _ => self.read_selection(&elements, keeps)?,
                    }
                }
                values => Some(values.text())
                    .filter(|text| !text.is_empty())
                    .map(|text| Reading::Text(Text::new(&text, keeps))),
            },
        };
        if let Some(reading) = found {
            return Ok(Extracted { likeness, ..reading.into() });
        }
        let hints = self.hints_for(page);
        visible_text(page, &hints)?;
        let selector = self.options.select.as_deref().unwrap_or_default();
        let but = if finds_elements { " but what is empty or hidden" } else { "" };
        Err(Miss(format!("`{selector}` matches nothing on the page{but}{hints}")).into())
    }

    fn is_unfilled(&self, page: &Document, elements: &[NodeRef]) -> bool {
        self.options.render != Some(false)
            && web::is_placeholder(&text_of(elements))
            && web::has_scripts(page)
    }

    fn check_login(&self, page: &Document) -> Result<()> {
        if let Some(url) = self.url.as_ref().filter(|_| self.was_redirected)
            && page.select("input[type=password i]").exists()
        {
            let copy = page.clone();
            copy.select(HIDDEN).remove();
            ensure!(copy.formatted_text().len() > LOGIN_PAGE_BYTES, "{}", login_needed(url));
        }
        Ok(())
    }

    fn hints_for(&self, page: &Document) -> String {
        if self.hints == Hints::NotWanted {
            return String::new();
        }
        let parts = || suggest::selectors(page, &Shop::new(page, &|_| true));
        let mut lists = repeats::lists(page, page.root());
        match self.wanted {
            Wanted::List => repeats::hints(&lists),
            Wanted::Words => {
                lists.retain(|list| list.has_links);
                lists.truncate(1);
                parts() + &repeats::hints(&lists)
            }
            Wanted::Nothing | Wanted::Number | Wanted::AnyNumber | Wanted::Stock => parts(),
        }
    }

    /// `None` if there are no elements, or none has anything to read.
    fn read_list(
        &self,
        page: &Document,
        found: &[NodeRef],
        keeps: Keeps,
    ) -> Result<Option<Reading>> {
        let stated = page.select("base").attr("href");
        let base = self.url.as_ref().and_then(|url| url.join(&stated.unwrap_or_default()).ok());
        page.select("script, style").remove();
        let mut items = list::of_elements(found, base.as_ref());
        if let ([whole], [_], Hints::Wanted) = (found, &items[..], self.hints) {
            let mut within = repeats::lists(page, *whole);
            within.retain(|list| {
                let size: usize = list.items.iter().map(NodeRef::normalized_char_count).sum();
                let is_in_one_item = list.items.len() < 3 && list.items[0].has_name("a");
                list.has_links && !is_in_one_item && size * 10 > whole.normalized_char_count() * 7
            });
            let hints = repeats::hints(&within);
            ensure!(
                within.is_empty(),
                "`select` finds a whole list, and must find its items{hints}"
            );
        }
        let is_a_bare_list = found.iter().any(|it| it.is("ul, ol, table, tbody"));
        if items.is_empty() && !is_a_bare_list {
            return Ok(None);
        }
        items.retain(|item| keeps(&item.title) && keeps(&item.text));
        Ok(Some(Reading::Items(items)))
    }

    fn read_whole(&self, page: &Document, keeps: Keeps) -> Result<Extracted> {
        let lacking = match self.wanted_of_markup() {
            Wanted::Stock if let Some(stock) = Shop::new(page, keeps).stock() => {
                return Ok(Reading::Stock(stock).into());
            }
            Wanted::Stock => Some(
                "the page does not say clearly whether it is in stock, so name the part that does with `select`",
            ),
            Wanted::List => {
                Some("name the items of the list with `select`, as in select li.ad when new")
            }
            _ => None,
        };
        if let Some(lacking) = lacking {
            let hints = self.hints_for(page);
            visible_text(page, &hints)?;
            bail!("{lacking}{hints}");
        }
        if self.wanted_of_markup().is_a_number() {
            let shop = Shop::new(page, keeps);
            if let Some(mut price) = shop.price() {
                // The only number on a bot challenge is not the page's.
                if price.unit != text::number::Unit::Money {
                    visible_text(page, "")?;
                }
                // A shop may send a product that it has dropped to another one.
                if let Some(url) = self.url.as_ref().filter(|_| self.was_redirected) {
                    price.shown += &format!(" (redirected to {})", url.path());
                }
                return Ok(Reading::Number(price).into());
            }
            if self.wanted == Wanted::Number {
                let hints = suggest::selectors(page, &shop);
                visible_text(page, &hints)?;
                bail!("no price stands out on the page, so name the number with `select`{hints}");
            }
        }
        let hints = self.hints_for(page);
        let is_a_shell = self.options.render != Some(false) && Scripting::is_a_shell(page);
        let plain = visible_text(page, &hints)?;
        ensure!(!is_a_shell, "{NEEDS_JAVASCRIPT}");
        let linked = self.add_links(&[page.root()]).then(|| page.formatted_text());
        let reading = Reading::Text(Text::with_links(&plain, linked.as_deref(), keeps));
        Ok(Extracted { hints, ..reading.into() })
    }

    /// `None` if the elements have nothing to read.
    fn read_selection(&self, elements: &[NodeRef], keeps: Keeps) -> Result<Option<Reading>> {
        let within = elements.iter().flat_map(NodeRef::descendants_it);
        let code: Vec<_> =
            within.filter(|it| it.has_name("script") || it.has_name("style")).collect();
        code.iter().for_each(NodeRef::remove_from_parent);
        let plain = text_of(elements);
        if plain.is_empty() {
            return Ok(None);
        }
        if self.wanted_of_markup() == Wanted::Stock {
            return Ok(Some(Reading::Stock(price::stock_in_selection(elements, &plain)?)));
        }
        if self.wanted_of_markup().is_a_number() && price::shows_text(elements) {
            let none = || format!("there is no number in: {}", text::one_line(&plain, 100));
            return Ok(Some(Reading::Number(
                price::in_selection(elements, keeps).with_context(none)?,
            )));
        }
        let linked = self.add_links(elements).then(|| text_of(elements));
        let mut text = Text::with_links(&plain, linked.as_deref(), keeps);
        text.was_read_otherwise |= !code.is_empty();
        Ok(Some(Reading::Text(text)))
    }

    /// Writes each link's address after its first words, if the model is to be given the changes.
    fn add_links(&self, elements: &[NodeRef]) -> bool {
        let Some(base) = self.url.as_ref().filter(|_| self.options.then.is_some()) else {
            return false;
        };
        let mut done = HashSet::new();
        let within = elements.iter().flat_map(NodeRef::descendants_it);
        for words in within.filter(NodeRef::is_nonempty_text).collect::<Vec<_>>() {
            let link = words.ancestors_it(None).find(|it| it.has_name("a"));
            let href = link.filter(|it| done.insert(it.id)).and_then(|it| it.attr("href"));
            let href = href.filter(|href| !href.starts_with('#'));
            if let Some(address) = href.and_then(|href| base.join(&href).ok()) {
                let text = words.text();
                let space = if text.ends_with(char::is_whitespace) { " " } else { "" };
                words.set_text(format!("{} ({address}){space}", text.trim_end()));
            }
        }
        true
    }
}

/// Fails if the page is a bot challenge, an empty shell for scripts, or blank.
fn visible_text(page: &Document, hints: &str) -> Result<String> {
    let title = page.select("title").text();
    let has_scripts = page.select_single("script").exists();
    let was_rendered = page.select_single("html").has_attr("data-lapwing-rendered");
    let refresh = page
        .select_single("head")
        .select("head > meta[http-equiv=refresh i]")
        .attr("content")
        .unwrap_or_default();
    page.select(HIDDEN).remove();
    let visible = page.formatted_text().trim().to_owned();
    if visible.len() > FULL_PAGE_BYTES {
        return Ok(visible);
    }
    let all = format!("{title} {visible}").to_lowercase();
    let is_short = all.len() < 600;
    if is_short && CHALLENGES.iter().any(|sign| all.contains(sign)) {
        bail!("the site answered with a bot challenge instead of the page");
    }
    if let Some((_, target)) =
        refresh.split_once('=').filter(|_| visible.len() < FORWARDING_PAGE_BYTES)
    {
        bail!(
            "the page only forwards to {}; watch that address instead",
            text::one_line(target, 200)
        );
    }
    let is_shell = ["", "loading"].contains(&visible.to_lowercase().trim_end_matches(['.', '…']));
    let asks_for_scripts = is_short && !was_rendered && all.contains("javascript");
    if has_scripts && (is_shell || asks_for_scripts) {
        bail!("{NEEDS_JAVASCRIPT}{hints}");
    }
    ensure!(!visible.is_empty(), "the page is empty");
    Ok(visible)
}
