//! `/watch` and `/quiet`.

use std::str::FromStr;

use anyhow::{Result, bail, ensure};

use super::{Answer, Invocation};
use crate::{
    jobs,
    text::number,
    time,
    time::{Hours, Zone},
    watches::{Options, RuleName, WatchSpec},
};

const USAGE: &str = "Write, for example:\n/watch example.org/news\n\
    /watch example.org every 1m when down\n/watch shop.example/kettle select .price when below 40";
const KEYWORDS: [&str; 6] = ["every", "select", "when", "ignore", "until", "name"];

pub async fn watch(call: &Invocation<'_>) -> Result<Answer> {
    let spec = parse(call.rest)?;
    let change = jobs::prepare_watch(call.app, call.requester(), None, &spec).await?;
    super::jobs::apply(call, change).await
}

/// Reads an address and then clauses, each of which starts with a keyword.
fn parse(text: &str) -> Result<WatchSpec> {
    let mut words = text.split_whitespace();
    let Some(url) = words.next() else { bail!("say what to watch. {USAGE}") };
    let mut clauses: Vec<(String, String)> = Vec::new();
    let mut is_quoted = false;
    for word in words {
        let keyword = word.to_lowercase();
        let is_new =
            KEYWORDS.contains(&&*keyword) && clauses.iter().all(|(known, _)| *known != keyword);
        match clauses.last_mut() {
            _ if is_new && !is_quoted => clauses.push((keyword, String::new())),
            Some((_, text)) if !is_quoted && !text.is_empty() && is_a_key(word) => {
                bail!(
                    "`{word}` has no effect in /watch; ask the model to set it, or put it in quotes if it is part of `{}`",
                    text.trim()
                )
            }
            Some((_, text)) => *text += &format!(" {word}"),
            None => bail!("I did not understand `{word}`. {USAGE}"),
        }
        is_quoted ^= word.matches(['"', '“', '”']).count() % 2 == 1;
    }
    let is_swallowed =
        |(_, text): &(String, String)| text.split(' ').skip(2).any(|it| KEYWORDS.contains(&it));
    ensure!(
        !is_quoted || !clauses.last().is_some_and(is_swallowed),
        "a double quote is not closed, so the words after it are not read; close it or remove it"
    );
    for (keyword, text) in &clauses {
        ensure!(!text.is_empty(), "`{keyword}` needs something after it. {USAGE}");
        if let Some((typed, meant)) = hidden_clause(keyword, text, &clauses) {
            bail!(
                "`{typed}` would be part of `{keyword}`; write `{meant}`, or put the whole value in double quotes"
            );
        }
    }
    let clause = |name| {
        clauses.iter().find(|(keyword, _)| keyword == name).map(|it| unquoted(&it.1).to_owned())
    };
    let rule = clauses.iter().find(|(keyword, _)| keyword == "when").map(|it| it.1.trim());
    let rule = rule.map(|rule| rule.split_once(' ').unwrap_or((rule, "")));
    Ok(WatchSpec {
        url: Some(url.to_owned()),
        name: clause("name"),
        every: clause("every"),
        until: clause("until"),
        when: rule.map(|(when, _)| when.to_owned()),
        value: rule.map(|(_, value)| unquoted(value).to_owned()),
        options: Options {
            select: clause("select"),
            ignore: clause("ignore"),
            ..Options::default()
        },
        ..WatchSpec::default()
    })
}

/// Two words within a value that were meant as a clause, as typed and as they should be.
fn hidden_clause(
    keyword: &str,
    value: &str,
    clauses: &[(String, String)],
) -> Option<(String, String)> {
    let is_unused = |keyword: &str| clauses.iter().all(|(known, _)| known != keyword);
    let is_a_rule = |word: &str| RuleName::from_str(word).is_ok();
    let fits = |keyword: &str, next: &str| match keyword {
        "every" => time::parse_duration(next).is_ok(),
        "until" => time::parse_end(next, time::now(), Zone::UTC).is_ok(),
        "when" => is_a_rule(next),
        "select" => next.starts_with(['.', '#', '$']),
        _ => false,
    };
    let unquoted = value.split(['"', '“']).next().unwrap_or_default();
    let words: Vec<&str> = unquoted.split_whitespace().skip(1).collect();
    words.array_windows().find_map(|[word, next]| {
        let is_meant = |known: &&str| {
            strsim::damerau_levenshtein(known, &word.to_lowercase()) == 1
                && is_unused(known)
                && fits(known, next)
        };
        let lacks_its_when = keyword == "name"
            && is_unused("when")
            && is_a_rule(word)
            && number::parse_number(next).is_some();
        let meant = KEYWORDS.into_iter().find(is_meant).map(|known| format!("{known} {next}"));
        let meant = meant.or_else(|| lacks_its_when.then(|| format!("when {word} {next}")))?;
        Some((format!("{word} {next}"), meant))
    })
}

/// Whether it looks like `confirm=3`.
fn is_a_key(word: &str) -> bool {
    let key = word.split_once('=').map(|(key, _)| key);
    key.is_some_and(|key| Options::KEYS.contains(&key) || KEYWORDS.contains(&key) || key == "to")
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let within = |open: [char; 2], close: [char; 2]| text.strip_prefix(open)?.strip_suffix(close);
    within(['"', '“'], ['"', '”']).or_else(|| within(['\'', '‘'], ['\'', '’'])).unwrap_or(text)
}

pub async fn quiet(call: &Invocation<'_>) -> Result<Answer> {
    let chat = &call.origin.chat;
    let now = time::now();
    let zone = call.app.config().zone_of(chat);
    let describe = |hours: Option<Hours>| match hours {
        Some(hours) => format!(
            "Quiet hours are {hours} ({zone}). Watch notices wait until they end, unless they are \
             urgent. /quiet off ends them."
        ),
        None => "There are no quiet hours. Set some with /quiet 23:00-07:00".to_owned(),
    };
    let hours = match call.rest.to_lowercase().as_str() {
        "" => return call.says(describe(chat.quiet)).await,
        "off" | "none" => None,
        text => Some(text.parse::<Hours>()?),
    };
    call.may_change_settings()?;
    let mut tx = call.app.store.write().await?;
    tx.set_quiet(chat.id, hours, hours.map_or(now, |hours| hours.end_after(now, zone))).await?;
    Ok(Answer::new(tx, describe(hours)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clauses_come_in_any_order_and_keep_their_spaces() {
        let spec = parse("a.org When below 1.000 € select h1 + .price every 2 hours").unwrap();
        assert_eq!(spec.url.as_deref(), Some("a.org"));
        assert_eq!((spec.when.as_deref(), spec.value.as_deref()), (Some("below"), Some("1.000 €")));
        assert_eq!(spec.options.select.as_deref(), Some("h1 + .price"));
        assert_eq!(spec.every.as_deref(), Some("2 hours"));
    }

    #[test]
    fn a_keyword_is_text_inside_quotes_or_when_it_has_been_used() {
        let spec = parse("a.org when lacks “closed until May” name Say my name").unwrap();
        assert_eq!(spec.value.as_deref(), Some("closed until May"));
        assert_eq!(spec.until, None);
        assert_eq!(spec.name.as_deref(), Some("Say my name"));
        let spec = parse("a.org when lacks 'sold out' name Best ever game").unwrap();
        assert_eq!(spec.value.as_deref(), Some("sold out"));
        assert_eq!(spec.name.as_deref(), Some("Best ever game"));
    }

    #[test]
    fn what_is_missing_or_stray_is_named() {
        for (text, named) in [
            ("", "say what to watch"),
            ("a.org often", "`often`"),
            ("a.org every", "`every` needs"),
            ("a.org when contains sale confirm=3", "`confirm=3`"),
            ("a.org ignore ^Updated wen down", "write `when down`"),
            ("a.org when lacks sold out untill friday", "write `until friday`"),
            ("a.org name Kettle evry 10m", "write `every 10m`"),
            ("a.org name Kettle below 40", "write `when below 40`"),
            ("a.org name 27\" screen every 1h", "not closed"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(named), "{error}");
        }
    }
}
