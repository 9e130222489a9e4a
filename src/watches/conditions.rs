//! What a rule makes of one check. `state` decides what a series of checks means.

use super::{
    diff,
    reading::{self, Item, Reading, Stock, Text},
    rule::{Rule, RuleName, alternatives},
};
use crate::{
    text,
    text::number::{self, Unit},
    time,
    time::Millis,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Trigger {
    Schedule,
    Call,
}

/// One check's findings.
#[derive(Clone, Debug)]
pub struct Check {
    pub at: Millis,
    pub took: Millis,
    pub seen: Seen,
    pub certified_until: Option<Millis>,
    /// The site asked not to be asked again before then.
    pub not_before: Option<Millis>,
    /// The watch's `say`, filled in from what was read.
    pub said: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Seen {
    Content(Reading),
    /// It answered, and its content is as before or does not matter.
    Same,
    /// A push call that is not for this watch, and why.
    Ignored(String),
    Failed(String),
    /// The check could not be made, for a cause on this machine.
    Fault(String),
    /// It could not be reached, but nor could anything else.
    Unknown,
    /// It failed while the watch that it depends on was down. This names that one.
    Behind(String),
}

pub enum Finding<'a> {
    /// Whether the rule's condition holds.
    Holds(bool),
    /// A text whose every change is news.
    Text(&'a Text),
    /// A feed or a list, whose new items are news if the rule picks them.
    Items(&'a [Item]),
    /// A number, which is news if it has moved far enough.
    Figure,
    /// Stands for the content, to tell whether it has changed.
    Digest(u64),
}

pub struct Evaluation<'a> {
    pub finding: Finding<'a>,
    /// What was seen, in a line for people.
    pub shown: String,
    /// A number worth a chart.
    pub value: Option<f64>,
    /// Of a number that the rule compares.
    pub unit: Option<Unit>,
}

impl Rule {
    /// `None` if the content is as before. The error is why the rule could not be applied.
    pub fn evaluate<'a>(&'a self, check: &'a Check) -> Result<Option<Evaluation<'a>>, String> {
        let timed = |holds| Evaluation {
            finding: Finding::Holds(holds),
            shown: check
                .failure()
                .map_or_else(|| format!("it answered in {} ms", check.took), str::to_owned),
            value: Some(check.took as f64),
            unit: None,
        };
        let reading = match &check.seen {
            Seen::Content(reading) => Some(reading),
            Seen::Fault(why) => return Err(why.clone()),
            Seen::Same | Seen::Ignored(_) | Seen::Failed(_) | Seen::Unknown | Seen::Behind(_) => {
                None
            }
        };
        let evaluation = match (self, check.failure(), reading) {
            (Self::Down, Some(_), _) => Evaluation { value: None, ..timed(true) },
            (Self::Down, None, _) => timed(false),
            (Self::Slower(limit), ..) if check.took > *limit => timed(true),
            (_, Some(why), _) => return Err(why.to_owned()),
            (Self::Slower(_), None, _) => timed(false),
            (_, None, None) => return Ok(None),
            (_, None, Some(reading)) => self.apply_to(reading)?,
        };
        Ok(Some(evaluation))
    }

    fn apply_to<'a>(&self, reading: &'a Reading) -> Result<Evaluation<'a>, String> {
        Ok(match (self, reading) {
            (Self::Changes | Self::Contains(_) | Self::Matches(_), Reading::Items(items)) => {
                of_items("feed", items, Finding::Items(items))
            }
            (Self::New(words), Reading::Items(items)) => {
                let mut evaluation = of_items("list", items, Finding::Items(items));
                if words.is_some() {
                    let picks = self.picks();
                    let count = items.iter().filter(|item| picks(item)).count();
                    evaluation.shown += &format!("\n{count} of them would have been told");
                }
                evaluation
            }
            (Self::Unchanged(_), Reading::Items(items)) => {
                let versions = items.iter().map(|it| format!("{} {}\n", it.id, it.digest));
                of_items(
                    "feed",
                    items,
                    Finding::Digest(diff::digest(&versions.collect::<String>())),
                )
            }
            (Self::Changes | Self::Called, Reading::Text(text)) => {
                of_text(&text.plain, Finding::Text(text))
            }
            (Self::Contains(words), Reading::Text(Text { plain, .. })) => {
                of_words(plain, words, contains(plain, words))
            }
            (Self::Lacks(words), Reading::Text(Text { plain, .. })) => {
                of_words(plain, words, !contains(plain, words))
            }
            (Self::Matches(regex), Reading::Text(Text { plain, .. })) => of_regex(plain, regex)?,
            (Self::Unchanged(_), Reading::Text(Text { plain, .. })) => {
                of_text(plain, Finding::Digest(diff::digest(plain)))
            }
            (Self::Available, Reading::Stock(stock)) => of_stock(stock),
            (Self::Above(limit), _) => of_number(reading, |it| Finding::Holds(it > *limit))?,
            (Self::Below(limit), _) => of_number(reading, |it| Finding::Holds(it < *limit))?,
            (Self::Drops(_) | Self::Rises(_) | Self::Lowest, _) => {
                of_number(reading, |_| Finding::Figure)?
            }
            (_, Reading::Items(_)) => return Err(A_FEED.to_owned()),
            _ => return Err(format!("it is nothing that `{}` can read", RuleName::from(self))),
        })
    }

    /// Says which of the new items are news.
    pub fn picks(&self) -> Box<dyn Fn(&Item) -> bool + '_> {
        match self {
            Self::New(Some(words)) => Box::new(|item| {
                alternatives(words).any(|it| contains(&item.title, it) || contains(&item.text, it))
            }),
            Self::Contains(words) => {
                Box::new(|item| contains(&item.title, words) || contains(&item.text, words))
            }
            Self::Matches(regex) if let Ok(regex) = reading::pattern("value", regex) => {
                Box::new(move |item| regex.is_match(&item.title) || regex.is_match(&item.text))
            }
            _ => Box::new(|_| true),
        }
    }
}

const A_FEED: &str =
    "it is a feed, which only `changes`, `new`, `contains`, `matches` and `unchanged` can read";

impl Check {
    /// About how many bytes were read.
    pub fn size(&self) -> usize {
        match &self.seen {
            Seen::Content(Reading::Text(text)) => text.plain.len(),
            Seen::Content(Reading::Items(items)) => items.iter().map(|it| it.text.len()).sum(),
            _ => 0,
        }
    }

    /// For a check that made no request of its own.
    pub fn untimed(seen: Seen) -> Self {
        Self { at: time::now(), took: 0, seen, certified_until: None, not_before: None, said: None }
    }

    pub fn failure(&self) -> Option<&str> {
        match &self.seen {
            Seen::Failed(why) => Some(why),
            _ => None,
        }
    }
}

fn of_items<'a>(noun: &str, items: &[Item], finding: Finding<'a>) -> Evaluation<'a> {
    let first =
        items.first().map(|item| format!("; the first is: {}", text::clip(&item.title, 200)));
    let shown =
        format!("a {noun} of {}{}", text::counted(items.len(), "item"), first.unwrap_or_default());
    Evaluation { finding, shown, value: None, unit: None }
}

fn of_text<'a>(text: &str, finding: Finding<'a>) -> Evaluation<'a> {
    // A short text is worth a chart, unless its digits are a time, a date, a version or an
    // address.
    let numbers = || text.split([':', '/', '-']).filter(|part| part.contains(char::is_numeric));
    let is_a_figure = text.len() < 20 && numbers().count() == 1 && text.matches('.').count() < 2;
    let value = is_a_figure.then(|| number::read_number(text)).flatten().map(|it| it.value);
    Evaluation { finding, shown: text::one_line(text, 300), value, unit: None }
}

fn of_words(text: &str, words: &str, holds: bool) -> Evaluation<'static> {
    let mut evaluation = of_text(text, Finding::Holds(holds));
    if let Some(line) = text.lines().find(|line| contains(line, words)) {
        evaluation.shown = text::clip(line, 300);
    }
    evaluation
}

fn of_regex(text: &str, regex: &str) -> Result<Evaluation<'static>, String> {
    let found = reading::pattern("value", regex).map_err(|why| why.to_string())?.find(text);
    let mut evaluation = of_text(text, Finding::Holds(found.is_some()));
    if let Some((before, from)) = found.and_then(|found| text.split_at_checked(found.start())) {
        let lead = before.rsplit('\n').next().filter(|lead| lead.len() < 150).unwrap_or("…");
        evaluation.shown = text::clip(&format!("{lead}{}", from.lines().next().unwrap_or("")), 300);
    }
    Ok(evaluation)
}

fn of_stock(Stock { is_available, shown, price }: &Stock) -> Evaluation<'static> {
    let cost = price.as_ref().map(|it| format!("; {}", text::one_line(&it.shown, 100)));
    Evaluation {
        finding: Finding::Holds(*is_available),
        shown: format!("{shown}{}", cost.unwrap_or_default()),
        value: price.as_ref().map(|it| it.value),
        unit: price.as_ref().map(|it| it.unit),
    }
}

fn of_number(
    reading: &Reading,
    finding: impl Fn(f64) -> Finding<'static>,
) -> Result<Evaluation<'static>, String> {
    let (value, unit, shown) = match reading {
        Reading::Number(figure) => (figure.value, figure.unit, &figure.shown),
        Reading::Text(Text { plain, .. }) => {
            let none = || format!("there is no number in: {}", text::one_line(plain, 100));
            let amount = number::read_number(plain).ok_or_else(none)?;
            (amount.value, amount.unit, plain)
        }
        Reading::Items(_) | Reading::Stock(_) => return Err(A_FEED.to_owned()),
    };
    Ok(Evaluation {
        finding: finding(value),
        shown: text::one_line(shown, 300),
        value: Some(value),
        unit: Some(unit),
    })
}

/// Ignores case, spacing and the shape of quotes.
fn contains(text: &str, wanted: &str) -> bool {
    let plain = |text: &str| text::straight(&text::one_line(text, usize::MAX)).to_lowercase();
    plain(text).contains(&plain(wanted))
}
