//! Reading one document, in the child process.

use anyhow::{Context, Result};
use dom_query::Document;
use regex::Regex;
use serde_json::Value;

use super::{
    Extract, Extracted, Figure, Hints, Keeps, Likeness, Missed, Offer, Origin, Reading, Text,
    Wanted, expect, feed, list, mend, pattern, price, repeats,
    select::{Found, HIDDEN, Miss, Query, Selector, in_json, values_in},
    suggest, webhook, xml,
};
use crate::{
    errors::{bail, ensure},
    sandbox::Isolated,
    text,
    text::number::{self, Writer},
    watches::Options,
    web::{self, Scripting},
};

impl Isolated for Extract {
    const NAME: &str = "watch";
    const IS_FREQUENT: bool = true;
    type Output = Result<Extracted, Missed>;

    fn run(self, document: Vec<u8>) -> Result<Self::Output> {
        let document = String::from_utf8(document)?;
        let scripting = || {
            if self.is_html {
                Scripting::of(&lapwing_html::parse(&document))
            } else {
                Scripting::None
            }
        };
        match self.extract(&document).map_err(anyhow::Error::downcast) {
            Ok(extracted) => {
                let may_be_unfinished = self.hints == Hints::Wanted
                    && self.is_doubtful(&extracted.reading, scripting());
                Ok(Ok(Extracted { may_be_unfinished, ..extracted }))
            }
            Err(Ok(Miss(why))) => Ok(self.after_a_miss(&document).map_err(|offer| Missed {
                why,
                offer,
                scripting: scripting(),
            })),
            Err(Err(other)) => match scripting() {
                Scripting::None => Err(other),
                scripting => Ok(Err(Missed { why: format!("{other:#}"), offer: None, scripting })),
            },
        }
    }
}

impl Extract {
    /// Whether a reading may be only what stands on the page until its scripts have run.
    fn is_doubtful(&self, reading: &Reading, scripting: Scripting) -> bool {
        let is_sparse = scripting >= Scripting::Sparse;
        match reading {
            _ if scripting == Scripting::None || self.wanted == Wanted::Nothing => false,
            Reading::Text(_) if self.options.select.is_none() => is_sparse,
            Reading::Text(Text { plain, .. }) => {
                is_sparse
                    || plain.lines().any(web::is_placeholder)
                    || !plain.contains(char::is_alphanumeric)
                    || plain.ends_with(['…'])
                    || plain.ends_with("...")
            }
            Reading::Number(figure) => figure.value == 0.0,
            Reading::Items(items) => items.iter().all(|it| web::is_placeholder(&it.title)),
            Reading::Stock(_) => false,
        }
    }

    /// Either a list has become empty, or what was selected may be somewhere else now.
    fn after_a_miss(&self, document: &str) -> Result<Extracted, Option<Offer>> {
        let likeness = self.likeness.as_ref().filter(|it| **it != Likeness::default());
        let Some(likeness) = likeness else { return Err(None) };
        let is_a_list = self.wanted == Wanted::List && self.is_html;
        let page = lapwing_html::parse(if self.is_html { document } else { "" });
        let selectors = match serde_json::from_str::<Value>(document) {
            Ok(json) => likeness.paths_in(&json),
            Err(_) => likeness.selectors_on(&page, is_a_list),
        };
        let try_out = |selector: String| {
            let mut trial = self.clone();
            trial.options.select = Some(selector.clone());
            Some(Offer { selector, text: trial.extract(document).ok()?.reading.shown() })
        };
        let offer = selectors.into_iter().find_map(try_out);
        page.select(HIDDEN).remove();
        let has_no_items =
            likeness.has_empty_container(&page) || mend::says_it_is_empty(&page.formatted_text());
        if is_a_list && offer.is_none() && has_no_items {
            return Ok(Reading::Items(Vec::new()).into());
        }
        // Of a list's old items, none may be left to be known by.
        let main_list = || {
            let lists = repeats::lists(&page, page.root());
            try_out(lists.into_iter().find(|list| is_a_list && list.has_links)?.selector)
        };
        Err(offer.or_else(main_list))
    }

    fn extract(&self, document: &str) -> Result<Extracted> {
        let Options { select, expect, extract, .. } = &self.options;
        if let (Some(expected), None) = (expect, select) {
            expect::in_document(expected, document, self.is_html)?;
            if self.wanted == Wanted::Nothing {
                return Ok(Reading::Text(Text::default()).into());
            }
        }
        let mut extracted = self.read(document)?;
        if let (Some(expected), Some(_)) = (expect, select) {
            expect::in_selection(expected, &extracted.reading)?;
        }
        if let Some(regex) = extract {
            extracted.reading = self.matches(&pattern("extract", regex)?, &extracted.reading)?;
            extracted.hints.clear();
        }
        match (self.wanted, &extracted.reading) {
            (Wanted::List, Reading::Text(text)) => {
                let items = text.plain.lines().map(|line| list::of_line(line, self.url.as_ref()));
                extracted.reading = Reading::Items(items.collect());
            }
            (Wanted::Stock, Reading::Text(text)) => {
                extracted.reading = Reading::Stock(price::stock_in_words(&text.plain)?);
            }
            _ => {}
        }
        self.put_in_words(document, &mut extracted)?;
        Ok(extracted)
    }

    /// Adds what a notice would say of a JSON body.
    fn put_in_words(&self, document: &str, extracted: &mut Extracted) -> Result<()> {
        let Options { select, extract, say, .. } = &self.options;
        let body = || serde_json::from_str::<Value>(document);
        if let Some(template) = say.as_ref().filter(|say| say.has_fields()) {
            extracted.said = body().ok().map(|body| template.fill(&body));
            ensure!(
                extracted.said.is_some() || self.hints == Hints::NotWanted,
                "it is not JSON, so `say` cannot have fields; write plain words, as in say=\"Go!\""
            );
        }
        if let (Origin::Call { event }, Reading::Text(text)) =
            (&self.origin, &mut extracted.reading)
            && select.is_none()
            && extract.is_none()
        {
            text.summary = body().ok().and_then(|body| webhook::summary(&body, event.as_deref()));
        }
        Ok(())
    }

    /// What is wanted of the markup. `extract` works on its text.
    pub(super) fn wanted_of_markup(&self) -> Wanted {
        if self.options.extract.is_some() { Wanted::Words } else { self.wanted }
    }

    fn read(&self, document: &str) -> Result<Extracted> {
        let Options { select, ignore, remove, .. } = &self.options;
        let selector = select.as_deref().map(Selector::parse).transpose()?;
        let ignore = ignore.as_deref().map(|regex| pattern("ignore", regex)).transpose()?;
        let keeps = |line: &str| !ignore.as_ref().is_some_and(|it| it.is_match(line));
        let json = serde_json::from_str::<Value>(document);
        let is_structured = json.as_ref().is_ok_and(|json| json.is_object() || json.is_array());
        let feed = match (&selector, &json) {
            (Some(_), _) => None,
            (None, Ok(json)) => feed::in_json(json),
            (None, Err(_)) => feed::in_xml(document, self.url.as_ref())?,
        };
        let is_markup = matches!(selector, Some(Selector::Markup(_)))
            || (self.is_html && !is_structured && feed.is_none());
        ensure!(
            is_markup || remove.is_none(),
            "it is not a page, so `remove` has no effect; drop lines with ignore=REGEX"
        );
        if let Some(mut items) = feed {
            items.retain(|item| keeps(&item.title));
            return Ok(Reading::Items(items).into());
        }
        match &selector {
            Some(Selector::JsonPath(path)) if is_structured || !self.is_html => {
                self.read_json(&json.context("it is not JSON")?, Some(path), &keeps)
            }
            None if is_structured => self.read_json(&json?, None, &keeps),
            None if !self.is_html => Ok(Reading::Text(Text::new(document, &keeps)).into()),
            Some(Selector::Markup(_)) if is_structured && !document.contains('<') => {
                let name =
                    select.as_deref().unwrap_or_default().trim_start_matches(['.', '#', '/']);
                Err(Miss(format!("it is JSON, so select with a JSONPath such as `$.{name}`"))
                    .into())
            }
            Some(Selector::Markup(query)) if !self.is_html => {
                match self.read_xml(document, query, &keeps)? {
                    Some(text) => Ok(Reading::Text(text).into()),
                    // As HTML, names match in any case and with their prefix, as in `dc\:date`.
                    None => self.read_page(document, selector.as_ref(), &keeps),
                }
            }
            Some(_) | None => self.read_page(document, selector.as_ref(), &keeps),
        }
    }

    fn read_json(&self, json: &Value, path: Option<&str>, keeps: Keeps) -> Result<Extracted> {
        let paths = || match self.hints {
            Hints::Wanted if self.wanted == Wanted::List => repeats::hints_in_json(json),
            Hints::Wanted if self.wanted == Wanted::Words => {
                suggest::paths(json) + &repeats::hints_in_json(json)
            }
            Hints::Wanted => suggest::paths(json),
            Hints::NotWanted => String::new(),
        };
        match (self.wanted_of_markup(), path) {
            (Wanted::List, None) if !json.is_array() => {
                bail!("name the list with `select`, as in select $.items[*]{}", paths())
            }
            (Wanted::List, _) if let Some(rows) = rows_in(json, path.unwrap_or("$"))? => {
                let mut items = list::of_json(&rows, self.url.as_ref());
                items.retain(|item| keeps(&item.title));
                return Ok(Reading::Items(items).into());
            }
            (Wanted::Stock, None) => {
                let unknown =
                    || format!("name the field that has the stock with `select`{}", paths());
                return Ok(Reading::Stock(price::stock_in_json(json).with_context(unknown)?).into());
            }
            _ => {}
        }
        let (selected, hints) = match path {
            Some(path) => match &in_json(json, path)?[..] {
                [] => return Err(Miss(format!("`{path}` matches nothing{}", paths())).into()),
                found => (found.join("\n"), String::new()),
            },
            None => (format!("{json:#}"), paths()),
        };
        let mut text = Text::new(&selected, keeps);
        let is_unclear = path.is_none()
            && self.wanted_of_markup() == Wanted::Number
            && number::amounts(&text.plain, Writer::Program).nth(1).is_some();
        ensure!(!is_unclear, "it has several numbers, so name the one with `select`{hints}");
        text.was_read_otherwise |= self.is_html;
        let likeness = path.map(|path| Likeness::of_field(path, &selected));
        Ok(Extracted { hints, likeness, ..Reading::Text(text).into() })
    }

    /// `None` if the selector finds no text.
    fn read_xml(&self, document: &str, query: &Query, keeps: Keeps) -> Result<Option<Text>> {
        let start = document.find("<?xml").or(document.find('<')).unwrap_or_default();
        let tree = xml::parse(document.get(start..).unwrap_or_default());
        if tree.root().first_element_child().is_none_or(|root| root.has_name("html")) {
            return Ok(None);
        }
        self.remove_from(&tree)?;
        let selected = query.find(&tree)?.text();
        let mut text = Text::new(&selected, keeps);
        text.was_read_otherwise |= selected != query.find(&lapwing_html::parse(document))?.text();
        Ok((!selected.is_empty()).then_some(text))
    }

    /// Applies `remove`, and returns a note if that took nothing out.
    pub(super) fn remove_from(&self, page: &Document) -> Result<&'static str> {
        let Some(remove) = &self.options.remove else { return Ok("") };
        let Selector::Markup(query) = Selector::parse(remove)? else { bail!("{NOT_ELEMENTS}") };
        let Found::Elements(elements) = query.find(page)? else { bail!("{NOT_ELEMENTS}") };
        elements.iter().for_each(|element| element.remove_from_parent());
        Ok(if elements.is_empty() {
            "\n`remove` matches nothing on the page just now."
        } else {
            ""
        })
    }

    /// Each match on a line, or its first group if the regex has any.
    fn matches(&self, regex: &Regex, reading: &Reading) -> Result<Reading> {
        let Reading::Text(Text { plain, .. }) = reading else {
            bail!("it is a feed, so `extract` has no effect; pick items with when matches REGEX")
        };
        let parts = regex.captures_iter(plain).filter_map(|found| {
            found.iter().skip(usize::from(regex.captures_len() > 1)).flatten().next()
        });
        let lines: Vec<&str> = parts.map(|part| part.as_str()).collect();
        let kept = Text::new(&lines.join("\n"), &|_| true);
        if kept.plain.is_empty() {
            let why = format!("`extract` matches nothing in: {}", text::one_line(plain, 200));
            return Err(Miss(why).into());
        }
        let is_a_price = self.is_html && self.wanted.is_a_number();
        Ok(match number::read_price(&kept.plain).filter(|_| is_a_price) {
            Some(number::Amount { value, unit, .. }) => {
                let origin = "the extracted text".to_owned();
                Reading::Number(Figure { value, unit, shown: kept.plain, origin })
            }
            None => Reading::Text(kept),
        })
    }
}

/// `None` if the path misses. It does not if it picks nothing from an array that is there.
fn rows_in<'a>(json: &'a Value, path: &str) -> Result<Option<Vec<&'a Value>>> {
    let rows = values_in(json, path)?;
    let is_in_an_array = |(array, rest): (&str, &str), is_filter: bool| {
        let arrays = values_in(json, array).unwrap_or_default();
        let may_give_none =
            |items: &Vec<Value>| items.is_empty() || (is_filter && !rest.is_empty());
        arrays.iter().filter_map(|it| it.as_array()).any(may_give_none)
    };
    let is_empty = path.split_once("[*]").is_some_and(|parts| is_in_an_array(parts, false))
        || path.split_once("[?").is_some_and(|parts| is_in_an_array(parts, true));
    Ok((!rows.is_empty() || is_empty).then_some(rows))
}

const NOT_ELEMENTS: &str =
    "`remove` takes out elements; write, for example, remove=\"nav, .advert\"";

#[cfg(test)]
mod tests;
