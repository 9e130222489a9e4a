use std::sync::Arc;

use anyhow::anyhow;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{BuiltInTool, Context, Effect, Output, Scope, ToolError, ToolResult};
use crate::{
    documents::{self, Convert, EventsOf},
    domain::Image,
    errors::ensure,
    sandbox::{self, Picture},
    sync::lock,
    text, time,
    watches::ItemsOf,
    web::{self, Article, ArticleOf, Page, Scripting},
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
    /// Use the browser, or never; default when the page needs it
    render: Option<bool>,
    /// Also show a picture of the page
    screenshot: Option<bool>,
}

impl BuiltInTool for WebFetch {
    const NAME: &str = "web_fetch";
    const EFFECT: Effect = Effect::Reads;
    const SCOPES: &[Scope] = Scope::ALL;
    type Args = Args;

    fn description(&self) -> String {
        "Open a link and read its page, PDF, feed or JSON.".to_owned()
    }

    fn further_arguments() -> Option<(&'static str, Vec<&'static str>)> {
        Some(("web", vec!["render", "screenshot"]))
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let url = web::parse_url(&args.url)?;
        let offset = args.offset.unwrap_or(0);
        let wants_picture = args.screenshot == Some(true);
        ensure!(
            !wants_picture || args.render != Some(false),
            "a screenshot needs the browser; leave out render=false"
        );
        let read = cached(&url, &args, cx)
            .await
            .map_err(|error| error.context(format!("cannot read {url}")))?;
        let length = read.text.chars().count();
        ensure!(offset == 0 || offset < length, "the page has only {length} characters");
        let part: String = read.text.chars().skip(offset).take(PAGE_CHARS).collect();
        let mut result = format!("URL: {}\n{}", text::clip(&read.url, 500), text::as_data(&part));
        if offset + PAGE_CHARS < length {
            result +=
                &format!("\n[Of {length} characters; read on with offset {}]", offset + PAGE_CHARS);
        }
        result.extend(read.note.iter().map(|note| format!("\n[{note}]")));
        Ok(match read.screenshot.clone().filter(|_| wants_picture) {
            Some(picture) => Output::Pictures(result, vec![picture]),
            None => result.into(),
        })
    }
}

pub struct Read {
    asked_for: Url,
    url: String,
    text: String,
    scripting: Scripting,
    was_rendered: bool,
    screenshot: Option<Image>,
    note: Option<String>,
}

/// Paging through a page must not fetch it again, nor find it changed.
async fn cached(url: &Url, args: &Args, cx: &Context) -> ToolResult<Arc<Read>> {
    let wants_picture = args.screenshot == Some(true);
    let fits = |read: &&Arc<Read>| {
        read.asked_for == *url
            && args.render.is_none_or(|it| it == read.was_rendered)
            && (!wants_picture || read.screenshot.is_some())
    };
    let known = lock(&cx.shared.pages).iter().find(fits).cloned();
    if let Some(read) = known {
        return Ok(read);
    }
    let read = match args.render {
        Some(false) => fetched(url, cx).await?,
        None if !wants_picture => either_way(url, cx).await?,
        _ => rendered(url, wants_picture, cx).await?,
    };
    let is_blank = read.text.is_empty() && read.scripting != Scripting::None && !wants_picture;
    let why = if read.was_rendered { ", even in the browser" } else { "; it needs JavaScript" };
    ensure!(!is_blank, "it shows no text{why}");
    let read = Arc::new(read);
    let mut pages = lock(&cx.shared.pages);
    pages.insert(0, read.clone());
    pages.truncate(PAGES_KEPT);
    Ok(read)
}

async fn either_way(url: &Url, cx: &Context) -> ToolResult<Read> {
    let plain = fetched(url, cx).await?;
    if plain.scripting < Scripting::Sparse {
        return Ok(plain);
    }
    match rendered(url, false, cx).await {
        Err(ToolError::Failed(why)) if plain.scripting == Scripting::Shell => {
            Err(anyhow!("it needs JavaScript, but {why:#}").into())
        }
        Err(ToolError::Failed(why)) => Ok(Read {
            note: Some(format!("It may show more with JavaScript, but {why:#}")),
            ..plain
        }),
        rendered => rendered,
    }
}

async fn fetched(url: &Url, cx: &Context) -> ToolResult<Read> {
    read(url, &cx.fetch(url, |_| ()).await?, cx).await
}

async fn rendered(url: &Url, wants_picture: bool, cx: &Context) -> ToolResult<Read> {
    let rendered = Box::pin(cx.render(url, wants_picture)).await?;
    let mut read = read(url, &rendered.page, cx).await?;
    if let Some(picture) = rendered.screenshot {
        read.screenshot = Some(sandbox::isolated(&Picture, &picture, cx.workload()).await?);
    }
    let is_empty = (read.scripting == Scripting::Shell).then(|| "it stays nearly empty".to_owned());
    let doubt = rendered.doubt.or(is_empty).map(|it| format!(". It may be incomplete, since {it}"));
    Ok(Read {
        was_rendered: true,
        note: Some(format!("Read with the browser{}", doubt.unwrap_or_default())),
        ..read
    })
}

async fn read(asked_for: &Url, page: &Page, cx: &Context) -> ToolResult<Read> {
    ensure!(page.status.is_success(), "it answered HTTP {}", page.status);
    let url = page.url.to_string();
    let (text, scripting) = if page.body.starts_with(b"%PDF-") {
        let job = Convert { name: "page.pdf".to_owned(), seconds: 9 };
        (
            documents::whole(&sandbox::isolated(&job, &page.body, cx.workload()).await?),
            Scripting::None,
        )
    } else if documents::is_calendar(&page.body) {
        let content_type = page.content_type().to_owned();
        let job = EventsOf {
            now: time::now(),
            zone: cx.app.config().zone_of(&cx.origin.chat),
            content_type,
        };
        (sandbox::isolated(&job, &page.body, cx.workload()).await?, Scripting::None)
    } else {
        text_of(page, cx).await?
    };
    Ok(Read {
        asked_for: asked_for.clone(),
        url,
        text,
        scripting,
        was_rendered: false,
        screenshot: None,
        note: None,
    })
}

async fn text_of(page: &Page, cx: &Context) -> ToolResult<(String, Scripting)> {
    ensure!(
        !page.is_binary(),
        "it is not text but {} bytes of {}; read_image shows a picture, and http_request saves a file",
        page.body.len(),
        page.content_type()
    );
    let text = page.text();
    if ItemsOf::may_read(&text, page.content_type()) {
        let job = ItemsOf { url: page.url.clone(), zone: cx.app.config().zone_of(&cx.origin.chat) };
        if let Some(items) = sandbox::isolated(&job, text.as_bytes(), cx.workload()).await? {
            return Ok((items, Scripting::None));
        }
    }
    if !page.is_html() || page.is_json() {
        return Ok((text, Scripting::None));
    }
    let job = ArticleOf { url: page.url.to_string() };
    let Article { title, markdown, scripting } =
        sandbox::isolated(&job, text.as_bytes(), cx.workload()).await?;
    ensure!(!markdown.is_empty() || scripting != Scripting::None, "it shows no text");
    let is_titled = !title.is_empty() && !markdown.is_empty();
    Ok((if is_titled { format!("# {title}\n\n{markdown}") } else { markdown }, scripting))
}
