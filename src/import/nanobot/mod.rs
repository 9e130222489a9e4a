//! nanobot's settings and jobs.

pub mod jobs;
pub mod settings;

use serde_json::Value;

#[derive(Default)]
pub struct Report {
    pub brought: Vec<String>,
    pub left: Vec<String>,
}

/// A field by its dotted path in camelCase. nanobot reads snake_case too.
pub fn at<'a>(json: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(json, |json, key| {
        let snake = key
            .chars()
            .flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
        json.get(key).unwrap_or(&json[snake.collect::<String>()])
    })
}

/// Text that is not empty, or a number as text.
pub fn words(json: &Value) -> Option<String> {
    let text = json
        .as_str()
        .map(|text| text.trim().to_owned())
        .or(json.as_number().map(ToString::to_string));
    text.filter(|text| !text.is_empty())
}
