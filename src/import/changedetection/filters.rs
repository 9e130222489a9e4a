//! What a watch on text reads, and which changes it tells.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    data::Watch,
    patterns::{Pattern, any_of, as_regex},
    scope::Scope,
};
use crate::import::{
    lenient::{Flag, Text},
    plan::{Plan, is_a_selector},
};

/// A jq filter that is only a path.
static JQ_PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\.[A-Za-z_]\w*|\.?\[(?:-?\d+)?\])+$").expect("a valid pattern")
});

/// Functions that XPath 1.0 lacks. They would be refused only once a page has what they test.
static LATER_XPATH: LazyLock<Regex> = LazyLock::new(|| {
    let names =
        r"re:\w+|matches|ends-with|(?:lower|upper)-case|tokenize|replace|exists|string-join";
    Regex::new(&format!(r"\b(?:{names})\s*\(")).expect("a valid pattern")
});

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Css,
    XPath,
    JsonPath,
}

pub fn plan(scope: &Scope, plan: &mut Plan) {
    let Scope { watch, data, .. } = scope;
    let application = &data.settings.application;
    let mut filters = scope.all(|it| &it.include_filters, &[]);
    filters.extend(watch.css_filter.given().filter(|_| watch.include_filters.is_empty()));
    filters.extend((watch.track_ldjson_price_data.0 == "accepted").then_some("json:$..offers"));
    let selectors = joined(&filters, plan);
    for (selector, number) in selectors.iter().zip(1..) {
        plan.part(format!("part {number}"), &[("select", selector)]);
    }
    if selectors.len() > 1 {
        plan.note("its filters do not go into one selector, so it takes a watch for each");
    }
    let removals =
        scope.all(|it| &it.subtractive_selectors, &application.global_subtractive_selectors);
    remove(watch, &removals, &selectors, plan);
    let ignored = scope.all(|it| &it.ignore_text, &application.global_ignore_text);
    let ignored = Pattern::read_all(&ignored, "what it ignores", plan);
    if ignored.iter().any(Pattern::may_span_lines) {
        plan.doubt("`ignore` is tried on each line by itself, and its regex may span several");
    }
    if let Some(regex) = any_of(&ignored) {
        plan.set("ignore", regex);
    }
    extract(scope, !ignored.is_empty(), plan);
    gates(scope, plan);
    restrictions(watch, plan);
}

/// As few selectors as find all that the filters do.
fn joined(filters: &[&str], plan: &mut Plan) -> Vec<String> {
    let mut all: Vec<(Language, String)> = Vec::new();
    for filter in filters {
        let Some((language, selector)) = selector(filter).filter(|it| is_a_selector(&it.1)) else {
            plan.doubt(format!("`{filter}` is left out, since it is not CSS, XPath 1.0 or a path in JSON that Lapwing can use"));
            continue;
        };
        let with = |(other, so_far): &(Language, String)| {
            let both = match language {
                _ if language != *other => return None,
                Language::Css => format!("{so_far}, {selector}"),
                Language::XPath => format!("{so_far} | {selector}"),
                Language::JsonPath => return None,
            };
            is_a_selector(&both).then_some(both)
        };
        match all.iter_mut().find_map(|it| Some((with(it)?, it))) {
            Some((both, (_, so_far))) => *so_far = both,
            None => all.push((language, selector)),
        }
    }
    all.into_iter().map(|(_, selector)| selector).collect()
}

fn selector(filter: &str) -> Option<(Language, String)> {
    let (prefix, rest) = filter.split_once(':').unwrap_or_default();
    let rest = rest.trim();
    let (language, selector) = match prefix {
        _ if filter.starts_with('/') => (Language::XPath, filter.to_owned()),
        "xpath" | "xpath1" if rest.starts_with(['/', '(']) => (Language::XPath, rest.to_owned()),
        // Without the brackets it would be taken for CSS.
        "xpath" | "xpath1" => (Language::XPath, format!("({rest})")),
        "json" if rest.starts_with('$') => (Language::JsonPath, rest.to_owned()),
        "json" if rest.starts_with('[') => (Language::JsonPath, format!("${rest}")),
        "json" => (Language::JsonPath, format!("$.{rest}")),
        "jq" | "jqraw" if rest == "." => (Language::JsonPath, "$".to_owned()),
        "jq" | "jqraw" if JQ_PATH.is_match(rest) => {
            (Language::JsonPath, format!("${rest}").replace(".[", "[").replace("[]", "[*]"))
        }
        "jq" | "jqraw" => return None,
        _ => (Language::Css, filter.to_owned()),
    };
    let is_too_new = language == Language::XPath && LATER_XPATH.is_match(&selector);
    (!is_too_new).then_some((language, selector))
}

fn remove(watch: &Watch, removals: &[&str], selectors: &[String], plan: &mut Plan) {
    // A watch with `remove` fails on anything but markup.
    let kind = watch.content_type.0.to_lowercase();
    let is_json = selectors.iter().any(|it| it.starts_with('$'));
    let is_no_page =
        is_json || (selectors.is_empty() && !kind.is_empty() && !kind.contains("html"));
    if is_no_page && !removals.is_empty() {
        return plan.note("it reads no page, so the elements to remove are left out");
    }
    let removals = joined(removals, plan);
    if let Some((first, rest)) = removals.split_first() {
        plan.set("remove", first.as_str());
        for other in rest {
            plan.doubt(format!("`{other}` is not removed, since `remove` is one selector"));
        }
    }
}

fn extract(scope: &Scope, ignores: bool, plan: &mut Plan) {
    let mut kept =
        Pattern::read_all(&scope.all(|it| &it.extract_text, &[]), "what it extracts", plan);
    let lines = scope.all(|it| &it.extract_lines_containing, &[]);
    let has_groups = kept.iter().any(|it| it.groups > 0);
    for pattern in kept.iter_mut().filter(|it| has_groups && it.groups != 1) {
        if pattern.groups > 1 {
            plan.note("of a regex with several groups, it keeps the whole match");
        }
        pattern.capture();
    }
    let regex = match any_of(&kept) {
        Some(regex) if lines.is_empty() => regex,
        Some(regex) => {
            plan.doubt("it extracts from all lines, and not only from those with certain words");
            regex
        }
        None if lines.is_empty() => return,
        None => {
            let words: Vec<String> = lines.into_iter().map(crate::import::plan::literal).collect();
            format!("(?i)^.*(?:{}).*$", words.join("|"))
        }
    };
    plan.set("extract", regex);
    plan.note("if there is nothing to extract, that is a failed check");
    if ignores {
        plan.note("lines are ignored before it extracts, and not after");
    }
}

/// changedetection tells each change while a trigger is there and no forbidden text is. The nearest
/// rules tell when that starts and ends.
fn gates(scope: &Scope, plan: &mut Plan) {
    let triggers = scope.all(|it| &it.trigger_text, &[]);
    let forbidden = scope.all(|it| &it.text_should_not_be_present, &[]);
    let is_plain = |entry: &str| as_regex(entry).is_none();
    let mut unheeded = forbidden.clone();
    match (&triggers[..], forbidden.iter().position(|it| is_plain(it))) {
        ([], None) => {}
        ([], Some(at)) => {
            plan.rule("lacks", unheeded.remove(at));
            plan.note("a feed, or a selection that becomes empty, is told as a broken watch");
        }
        ([words], _) if is_plain(words) => plan.rule("contains", *words),
        _ => {
            if let Some(regex) = any_of(&Pattern::read_all(&triggers, "its triggers", plan)) {
                plan.rule("matches", regex);
            }
        }
    }
    if !unheeded.is_empty() {
        let texts = unheeded.join("`, `");
        plan.doubt(format!(
            "a watch has one rule, so it does not keep silent while there is `{texts}`"
        ));
    }
    if !triggers.is_empty() || unheeded.len() < forbidden.len() {
        plan.note("it tells when that starts and ends, and not of other changes in between");
        if plan.count_parts() > 1 {
            plan.doubt("each of its watches looks for the words only in its own part");
        }
    }
}

fn restrictions(watch: &Watch, plan: &mut Plan) {
    for condition in &watch.conditions {
        let given = |text: &Text| text.given().is_some_and(|it| it != "None");
        if given(&condition.field) && given(&condition.operator) {
            let [field, operator, value] =
                [&condition.field, &condition.operator, &condition.value].map(|it| &it.0);
            plan.doubt(format!("its condition `{field} {operator} {value}` is left out"));
        }
    }
    let kinds = [watch.filter_text_added, watch.filter_text_removed, watch.filter_text_replaced];
    // With all three off, changedetection tells everything too.
    if (1..3).contains(&kinds.into_iter().filter(|it| Flag::is_off(*it)).count()) {
        plan.doubt(
            "it tells of added, removed and replaced lines alike; `when new` tells only new items",
        );
    }
    if watch.check_unique_lines.0 {
        plan.doubt("it also tells of lines that were seen before; `when new` tells only new items");
    }
    if watch.remove_duplicate_lines.0 {
        plan.note("lines that are the same are not merged");
    }
}
