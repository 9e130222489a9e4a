//! The readable part of a page, as Markdown.

use anyhow::Result;
use dom_smoothie::{Config, Readability, TextMode};
use serde::{Deserialize, Serialize};

use super::Scripting;
use crate::sandbox::Isolated;

#[derive(Serialize, Deserialize)]
pub struct ArticleOf {
    /// Links are made absolute against this.
    pub url: String,
}

#[derive(Serialize, Deserialize)]
pub struct Article {
    pub title: String,
    pub markdown: String,
    pub scripting: Scripting,
}

impl Isolated for ArticleOf {
    const NAME: &str = "article";
    type Output = Article;

    fn run(self, html: Vec<u8>) -> Result<Article> {
        let html = String::from_utf8(html)?;
        let page = lapwing_html::parse(&html);
        let scripting = Scripting::of(&page);
        let config = Config { text_mode: TextMode::Markdown, ..Config::default() };
        let article = Readability::new(html.as_str(), Some(&self.url), Some(config))?.parse();
        if let Some(article) = article.ok().filter(|found| !found.text_content.trim().is_empty()) {
            return Ok(Article {
                title: article.title,
                markdown: unescaped(&article.text_content),
                scripting,
            });
        }
        let title = page.select("title").text().trim().to_owned();
        page.select("head, script, style, template").remove();
        Ok(Article { title, markdown: page.formatted_text().trim().to_owned(), scripting })
    }
}

/// The serializer escapes ordinary punctuation, which costs tokens and garbles quotations.
fn unescaped(markdown: &str) -> String {
    let mut in_code = false;
    let line = |line: &str| {
        in_code ^= line.trim_start().starts_with("```");
        let mut out = String::with_capacity(line.len());
        let mut chars = line.chars().peekable();
        while let Some(c) = chars.next() {
            let harmless = |next: &char| ".!()+#|\"{}<>-_".contains(*next);
            out.push(if c == '\\' && !in_code { chars.next_if(harmless).unwrap_or(c) } else { c });
        }
        out
    };
    markdown.trim().split_inclusive('\n').map(line).collect()
}
