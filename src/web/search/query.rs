//! What is asked of any provider, and what it answers.

use chrono::NaiveDate;

pub struct Query {
    /// It may hold quoted phrases, `-word`, `site:` and `-site:`.
    pub text: String,
    pub count: u32,
    pub after: Option<NaiveDate>,
    pub before: Option<NaiveDate>,
}

impl Query {
    pub fn of_any_date(text: &str, count: u32) -> Self {
        Self { text: text.to_owned(), count, after: None, before: None }
    }
}

pub struct Hit {
    pub title: String,
    pub url: String,
    pub description: String,
    /// A day, or an age such as `2 days ago`.
    pub date: Option<String>,
}

pub struct Results {
    pub hits: Vec<Hit>,
    /// Where the hits fall short of what was asked for.
    pub notes: Vec<String>,
}
