//! What an added tool can reach, under the same rules as the built-in tools.

use std::{error::Error, sync::Mutex};

use anyhow::anyhow;
use reqwest::{
    Method,
    header::{HeaderMap, HeaderName, HeaderValue},
};

use crate::{
    access::Question,
    errors::ensure,
    sync::lock,
    tools,
    tools::{Effect, ToolError},
    web,
};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const LARGEST_FILE: u64 = 50 << 20;

/// One call of a [`Tool`](crate::Tool): who it is for, their workspace, and the web as they may
/// reach it.
pub struct Context {
    call: tools::Context,
    effect: Effect,
    /// It is kept here, so that it is asked even if the tool swallows the error.
    question: Mutex<Option<Question>>,
}

/// The answer to a web request, whatever its status.
pub struct Response(web::Page);

impl Context {
    pub(super) fn new(call: tools::Context, effect: Effect) -> Self {
        Self { call, effect, question: Mutex::default() }
    }

    /// What an owner has to allow before the call is run again.
    pub(super) fn into_question(self) -> Option<Question> {
        lock(&self.question).take()
    }

    /// The person that the call is made for: `telegram:ID`, `discord:ID`, `terminal` or `api`.
    pub fn caller(&self) -> String {
        self.call.origin.person.to_string()
    }

    /// Whether that person is an owner. Otherwise they are a member.
    pub fn is_owner(&self) -> bool {
        self.call.origin.is_owner()
    }

    /// The address of the chat that the work came from, such as `telegram:1001`.
    pub fn chat(&self) -> String {
        self.call.origin.chat.place.address.to_string()
    }

    /// Reads a file of up to 50 MB from the chat's workspace. No path can lead out of it.
    pub async fn read_file(&self, path: &str) -> Result<Vec<u8>> {
        let path = path.to_owned();
        Ok(self.call.with_files(move |files| files.read(&path, LARGEST_FILE)).await?)
    }

    /// Creates or replaces a file in the chat's workspace. A `READS_ONLY` tool cannot.
    pub async fn write_file(&self, path: &str, content: impl Into<Vec<u8>>) -> Result<()> {
        ensure!(self.effect != Effect::Reads, "a READS_ONLY tool cannot write a file");
        let path = path.to_owned();
        let content = content.into();
        Ok(self.call.with_files(move |files| files.write(&path, &content)).await?)
    }

    /// Makes a GET request, as [`request`](Self::request) does.
    pub async fn get(&self, url: &str) -> Result<Response> {
        self.request("GET", url, &[], None).await
    }

    /// Makes a request through the address guard and the proxy, with limits of 30 s and 10 MB. A
    /// `READS_ONLY` tool can use only GET and HEAD.
    ///
    /// In a group, an owner's request to a private address fails at first. An owner is then asked,
    /// and if they allow it the whole call is run again.
    pub async fn request(
        &self,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> Result<Response> {
        let method: Method = method.to_uppercase().parse()?;
        let only_reads = matches!(method, Method::GET | Method::HEAD);
        ensure!(only_reads || self.effect != Effect::Reads, "a READS_ONLY tool cannot {method}");
        let url = web::parse_url(url)?;
        let headers = header_map(headers)?;
        let shape = |fetch: &mut web::Fetch<'_>| {
            fetch.method = method.clone();
            fetch.headers = headers.clone();
            fetch.body = body.map(str::to_owned);
        };
        let error = match self.call.fetch(&url, shape).await {
            // A tool may keep one response while it asks for the next, which must not wait for it.
            Ok(page) => return Ok(Response(web::Page { lease: None, ..page })),
            Err(ToolError::Failed(error)) => error,
            Err(ToolError::Revoked) => anyhow!("the caller has lost their access"),
            Err(ToolError::NeedsApproval(question)) => {
                *lock(&self.question) = Some(question);
                anyhow!("an owner has to allow this request first")
            }
        };
        Err(error.into())
    }
}

fn header_map(headers: &[(&str, &str)]) -> Result<HeaderMap> {
    let mut all = HeaderMap::new();
    for (name, value) in headers {
        let name: HeaderName = name.parse()?;
        // Another host behind the same address would be given this one's tokens.
        ensure!(name != "host", "the Host header comes from the url");
        all.append(name, HeaderValue::from_str(value)?);
    }
    Ok(all)
}

impl Response {
    pub fn status(&self) -> u16 {
        self.0.status.as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.header(name)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0.body
    }

    /// The body, decoded as a browser would.
    pub fn text(&self) -> String {
        self.0.text()
    }
}
