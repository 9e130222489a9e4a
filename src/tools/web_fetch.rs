use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, Scope, ToolResult};
use crate::{
    documents::{self, Convert},
    errors::ensure,
    sandbox,
    sync::lock,
    text,
    web::{self, Article, ArticleOf},
};

const PAGE_CHARS: usize = 14_000;
const PAGES_KEPT: usize = 16;

pub struct WebFetch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Its address
    url: String,
    /// Character to start at
    offset: Option<usize>,
}

impl BuiltInTool for WebFetch {
    const NAME: &str = "web_fetch";
    const EFFECT: Effect = Effect::Reads;
    const SCOPES: &[Scope] = Scope::ALL;
    type Args = Args;

    fn description(&self) -> String {
        "Open a link and read it: a web page, PDF, JSON or plain text.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let url = web::parse_url(&args.url)?;
        let read =
            cached(&url, cx).await.map_err(|error| error.context(format!("cannot read {url}")))?;
        let offset = args.offset.unwrap_or(0);
        let length = read.text.chars().count();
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

pub struct Read {
    asked_for: url::Url,
    url: String,
    text: String,
}

/// Paging through a page must not fetch it again, nor find it changed.
async fn cached(url: &url::Url, cx: &Context) -> ToolResult<Arc<Read>> {
    let known = lock(&cx.shared.pages).iter().find(|read| read.asked_for == *url).cloned();
    if let Some(read) = known {
        return Ok(read);
    }
    let read = Arc::new(read(url, cx).await?);
    let mut pages = lock(&cx.shared.pages);
    pages.insert(0, read.clone());
    pages.truncate(PAGES_KEPT);
    Ok(read)
}

async fn read(url: &url::Url, cx: &Context) -> ToolResult<Read> {
    let page = cx.fetch(url, |_| ()).await?;
    ensure!(page.status.is_success(), "it answered HTTP {}", page.status);
    let asked_for = url.clone();
    let url = page.url.to_string();
    if page.body.starts_with(b"%PDF-") {
        let job = Convert { name: "page.pdf".to_owned(), seconds: 9 };
        let pages = sandbox::isolated(&job, &page.body, cx.workload()).await?;
        return Ok(Read { asked_for, url, text: documents::whole(&pages) });
    }
    ensure!(
        !page.is_binary(),
        "it is not text but {} bytes of {}; read_image shows a picture, and http_request saves a file",
        page.body.len(),
        page.content_type()
    );
    if !page.is_html() || page.is_json() {
        return Ok(Read { asked_for, url, text: page.text() });
    }
    let job = ArticleOf { url: url.clone() };
    let Article { title, markdown } =
        sandbox::isolated(&job, page.text().as_bytes(), cx.workload()).await?;
    ensure!(!markdown.is_empty(), "it shows no text; it probably needs JavaScript");
    let text = if title.is_empty() { markdown } else { format!("# {title}\n\n{markdown}") };
    Ok(Read { asked_for, url, text })
}
