//! Keywords and JSON queries. Kuma states when a monitor is healthy, and a watch when to alert.

use super::{data::Monitor, jsonata};
use crate::import::plan::{Plan, clears_a_key, is_a_selector, literal, written_number};

#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Equal,
    Unequal,
    Contains,
    Lacks,
    Less,
    AtMost,
    More,
    AtLeast,
}

impl Relation {
    fn read(operator: &str) -> Option<Self> {
        Some(match operator {
            "==" => Self::Equal,
            "!=" => Self::Unequal,
            "contains" => Self::Contains,
            "<" => Self::Less,
            "<=" => Self::AtMost,
            ">" => Self::More,
            ">=" => Self::AtLeast,
            _ => return None,
        })
    }

    fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::Unequal,
            Self::Unequal => Self::Equal,
            Self::Contains => Self::Lacks,
            Self::Lacks => Self::Contains,
            Self::Less => Self::AtLeast,
            Self::AtLeast => Self::Less,
            Self::AtMost => Self::More,
            Self::More => Self::AtMost,
        }
    }
}

/// Returns whether the watch reads the content.
pub fn keyword(monitor: &Monitor, plan: &mut Plan) -> bool {
    let Some(keyword) = monitor.keyword.given() else {
        plan.doubt("it has no keyword, so it checks only the status");
        return false;
    };
    let is_forbidden = monitor.invert_keyword.0 != monitor.upside_down.0;
    let has_entity = keyword.split('&').skip(1).any(|rest| rest.contains(';'));
    let is_markup = has_entity || keyword.contains(['<', '>', '=']);
    let can_be_expected = !is_forbidden && !monitor.upside_down.0 && !clears_a_key(keyword);
    // `expect` looks for these in the markup too.
    let finds_markup = can_be_expected && keyword.contains(['<', '"']);
    if can_be_expected {
        plan.set("expect", keyword);
        let place =
            if finds_markup { "" } else { ", and on a page only in its title and visible text" };
        plan.note(format!("\"{keyword}\" counts in any case, but only as whole words that follow no \"not\"{place}"));
    } else if is_forbidden {
        plan.rule("matches", with_json_spacing(keyword));
        plan.note(format!(
            "on a page, \"{keyword}\" counts only in the visible text, and not in the title or a \
             script; in a feed, each new item that has it is told"
        ));
    } else {
        plan.rule("lacks", keyword);
        plan.note(format!(
            "\"{keyword}\" counts in any case, and on a page only in the visible text"
        ));
    }
    if is_markup && !finds_markup {
        plan.doubt(format!("\"{keyword}\" looks like markup, which this watch does not see"));
    }
    if !can_be_expected {
        is_not_about_outages(monitor, plan);
        if keyword.contains("\":") && (keyword.contains(',') || !is_forbidden) {
            plan.doubt("JSON is laid out anew before it is searched, so the keyword may not match");
        }
    }
    true
}

/// A watch lays JSON out with spaces and lines, which the keyword may lack.
fn with_json_spacing(keyword: &str) -> String {
    if !keyword.contains('"') {
        return literal(keyword);
    }
    let pieces = keyword.split_inclusive([':', '{', '[']).flat_map(|it| {
        it.split_at_checked(it.find(['}', ']']).unwrap_or(0)).map_or([it, ""], Into::into)
    });
    pieces.map(literal).filter(|it| !it.is_empty()).collect::<Vec<_>>().join(r"\s*")
}

/// Returns whether the watch reads the content.
pub fn json_query(monitor: &Monitor, plan: &mut Plan) -> bool {
    let operator = monitor.json_path_operator.given().unwrap_or("==");
    let query = monitor.json_path.given().unwrap_or("$");
    let expected = monitor.expected_value.0.trim();
    let path = jsonata::as_json_path(query).filter(|path| is_a_selector(path));
    let healthy = Relation::read(operator);
    let alarm = healthy.map(|it| if monitor.upside_down.0 { it } else { it.opposite() });
    let is_set = path.zip(alarm).and_then(|(path, alarm)| {
        let is_a_field = path != "$";
        let wanted = match alarm {
            _ if !is_a_field || monitor.upside_down.0 || expected.is_empty() => None,
            Relation::Unequal => Some(format!(r"\A{}\z", equal_to(expected))),
            Relation::Lacks => Some(format!("({})", literal(expected))),
            _ => None,
        };
        if let Some(regex) = wanted {
            plan.set("extract", regex);
        } else {
            alert_when(alarm, expected, plan)?;
            is_not_about_outages(monitor, plan);
        }
        if is_a_field {
            plan.set("select", path);
        }
        Some(())
    });
    if is_set.is_none() {
        plan.doubt(format!(
            "no JSONPath and rule say `{query} {operator} {expected}`, so it checks only the \
             status; give it `select` and `expect`"
        ));
    }
    if monitor.retry_only_on_status_code_failure.0 && monitor.maxretries.0 > 0.0 {
        plan.note("a wrong value is tried again too, and not only a wrong status");
    }
    is_set.is_some()
}

/// A regex for a whole value. JavaScript writes 1.0 as 1.
fn equal_to(expected: &str) -> String {
    let zeros = if expected.parse::<i64>().is_ok() { r"(?:\.0)?" } else { "" };
    format!("{}{zeros}", literal(expected))
}

/// `None` if no rule says it.
fn alert_when(alarm: Relation, expected: &str, plan: &mut Plan) -> Option<()> {
    let number = expected.parse::<f64>().ok().filter(|it| it.is_finite());
    let exactly = format!("^{}$", equal_to(expected));
    if !matches!(alarm, Relation::Equal | Relation::Unequal | Relation::Contains | Relation::Lacks)
    {
        plan.note("of a value that is a text, it compares the first number");
    }
    match alarm {
        Relation::Contains | Relation::Lacks if expected.is_empty() => return None,
        Relation::Equal => {
            plan.rule("matches", exactly);
            plan.note("null is a value like any other");
        }
        Relation::Unequal => {
            plan.set("ignore", exactly);
            plan.rule("matches", ".+");
            plan.note(format!(
                "it ignores the value \"{expected}\", and alerts on any other that is not empty"
            ));
        }
        Relation::Contains => plan.rule("matches", literal(expected)),
        Relation::Lacks => {
            plan.rule("lacks", expected);
            plan.note(format!("\"{expected}\" passes in any case"));
        }
        Relation::More => plan.rule("above", written_number(number?)),
        Relation::Less => plan.rule("below", written_number(number?)),
        Relation::AtLeast | Relation::AtMost => {
            let (when, side) =
                if alarm == Relation::AtLeast { ("above", -1.0) } else { ("below", 1.0) };
            plan.rule(when, beside(number?, side));
            plan.note(format!(
                "its limit is just beside {expected}, so that {expected} itself alerts"
            ));
        }
    }
    Some(())
}

/// A number that is a little less than `limit` if `side` is -1, and a little more if it is 1.
fn beside(limit: f64, side: f64) -> String {
    let text = limit.abs().to_string();
    let (whole, decimals) = text.split_once('.').unwrap_or((&text, ""));
    // A float has 15 sure digits.
    let places = (decimals.len() + 4).min(15_usize.saturating_sub(whole.len()));
    let scale = 10_f64.powi(places as i32);
    written_number(((limit * scale).round() + side) / scale)
}

/// For a watch whose rule is not `down`.
pub fn is_not_about_outages(monitor: &Monitor, plan: &mut Plan) {
    plan.set("urgent", true);
    let before = if monitor.upside_down.0 { "up" } else { "down" };
    plan.note(format!("a failed check was {before} to Kuma; here three in a row say \"broken\""));
    if monitor.expiry_notification.0
        && monitor.url.0.starts_with("https://")
        && monitor.kind.0 != "dns"
    {
        plan.note("it does not warn before the certificate expires");
    }
}
