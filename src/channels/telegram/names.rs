//! People and chats, as Telegram names them.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    #[serde(default)]
    pub is_bot: bool,
    #[serde(flatten)]
    pub names: Names,
}

/// What a person or a chat is called.
#[derive(Deserialize)]
pub struct Names {
    pub title: Option<String>,
    first_name: Option<String>,
    last_name: Option<String>,
    pub username: Option<String>,
}

impl Names {
    pub fn full(&self) -> String {
        let parts = [&self.title, &self.first_name, &self.last_name];
        let parts: Vec<&str> = parts.into_iter().filter_map(Option::as_deref).collect();
        if parts.is_empty() {
            return self.username.as_deref().unwrap_or(SOMEONE).to_owned();
        }
        parts.join(" ")
    }
}

pub const SOMEONE: &str = "someone";
