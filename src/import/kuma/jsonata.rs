//! The part of JSONata that JSONPath can say too: fields, indexes and simple filters.

use std::sync::LazyLock;

use regex::Regex;

const FIELD: &str = r#"[\p{L}_][\w]*|`[^`'\\]+`"#;

static STEP: LazyLock<Regex> = LazyLock::new(|| {
    let step = format!(r#"^(?:\.(?:({FIELD})|"([^"'\\]+)")|\[\s*(-?\d+)\s*\]|\[([^\[\]]+)\])"#);
    Regex::new(&step).expect("a valid pattern")
});

static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#""[^"\\]*"|'[^'\\]*'|-?\d+(?:\.\d+)?|true|false|null"#;
    let test = format!(r"^\s*(\w+(?:\.\w+)*)\s*(!=|<=|>=|=|<|>)\s*({value})\s*(and\b|or\b|$)");
    Regex::new(&test).expect("a valid pattern")
});

/// `None` if it has a function, an operator or anything else that a path cannot say.
pub fn as_json_path(query: &str) -> Option<String> {
    let steps = query.strip_prefix('$').map_or_else(|| format!(".{query}"), str::to_owned);
    let mut rest = steps.as_str();
    let mut path = "$".to_owned();
    let mut is_filtered = false;
    while !rest.is_empty() {
        let step = STEP.captures(rest)?;
        let [field, quoted, index, filter] =
            [1, 2, 3, 4].map(|at| step.get(at).map(|it| it.as_str()));
        path += &match (field.or(quoted), index, filter) {
            (Some(name), ..) if name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') => {
                format!(".{name}")
            }
            (Some(name), ..) => format!("['{}']", name.trim_matches('`')),
            // After a filter, JSONata picks among its results, and JSONPath inside each.
            _ if is_filtered => return None,
            (_, Some(index), _) => format!("[{index}]"),
            (.., filter) => format!("[?{}]", as_filter(filter?)?),
        };
        is_filtered = filter.is_some();
        rest = rest.get(step.get_match().end()..)?;
    }
    Some(path)
}

fn as_filter(mut rest: &str) -> Option<String> {
    let mut filter = String::new();
    while !rest.is_empty() {
        let (whole, [field, operator, value, joint]) = TEST.captures(rest)?.extract();
        let operator = if operator == "=" { "==" } else { operator };
        let joint = joint.replace("and", " && ").replace("or", " || ");
        filter += &format!("@.{field}{operator}{value}{joint}");
        rest = rest.get(whole.len()..)?;
    }
    Some(filter)
}

#[cfg(test)]
mod tests {
    use super::as_json_path;

    #[test]
    fn only_what_means_the_same_is_translated() {
        for (query, path) in [
            ("status", Some("$.status")),
            ("$[0].a[-1]", Some("$[0].a[-1]")),
            ("$.`x-y`.z9", Some("$['x-y']['z9']")),
            ("a[n='b' and m>2].up", Some("$.a[?@.n=='b' && @.m>2].up")),
            ("a[n='b'][0]", None),
            ("x-y", None),
            ("$count(a)", None),
            ("a = 'ok'", None),
        ] {
            assert_eq!(as_json_path(query).as_deref(), path, "{query}");
        }
    }
}
