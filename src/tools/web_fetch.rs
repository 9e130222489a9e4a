use anyhow::{Context as _, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Effect, Output, Scope, Tool};
use crate::{
    sandbox, text,
    web::{self, Article, ArticleOf, Fetch},
};

const PAGE_CHARS: usize = 14_000;

pub struct WebFetch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    url: String,
    /// Character to start at
    offset: Option<usize>,
}

impl Tool for WebFetch {
    const NAME: &str = "web_fetch";
    const EFFECT: Effect = Effect::Reads;
    const SCOPES: &[Scope] = Scope::ALL;
    type Args = Args;

    fn description(&self) -> String {
        "Read a web page as Markdown, or JSON or plain text as it is.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> Result<Output> {
        let url = web::parse_url(&args.url)?;
        let read = read(&url, cx).await.with_context(|| format!("cannot read {url}"))?;
        let (offset, length) = (args.offset.unwrap_or(0), read.text.chars().count());
        ensure!(offset == 0 || offset < length, "the page has only {length} characters");
        let part: String = read.text.chars().skip(offset).take(PAGE_CHARS).collect();
        let mut result = format!("URL: {}\n{}", text::clip(&read.url, 500), text::as_data(&part));
        if offset + PAGE_CHARS < length {
            result +=
                &format!("\n[Of {length} characters; read on with offset {}]", offset + PAGE_CHARS);
        }
        Ok(result.into())
    }
}

struct Read {
    url: String,
    text: String,
}

async fn read(url: &url::Url, cx: &Context) -> Result<Read> {
    let page = cx.bus.web.fetch(&cx.bus.config(), Fetch::get(url, &cx.reach().await?)).await?;
    ensure!(page.status.is_success(), "it answered HTTP {}", page.status);
    ensure!(
        !page.is_binary(),
        "it is not text but {} bytes of {}",
        page.body.len(),
        page.content_type()
    );
    let url = page.url.to_string();
    if !page.is_html() {
        return Ok(Read { url, text: page.text() });
    }
    let Article { title, markdown } =
        sandbox::isolated(&ArticleOf { url: url.clone() }, page.text().as_bytes()).await?;
    ensure!(!markdown.is_empty(), "it shows no text; it probably needs JavaScript");
    let text = if title.is_empty() { markdown } else { format!("# {title}\n\n{markdown}") };
    Ok(Read { url, text })
}
