//! What an MCP server sent, as text and pictures for the model and files in the workspace.

use anyhow::{Context as _, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{ContentBlock, ResourceContents};

use crate::{
    domain::Image,
    mcp::Server,
    sandbox::{self, Picture},
    text,
    tools::{Context, Output},
};

const MOST_PICTURES: usize = 4;
const UNKNOWN: &str = "[Left out: content of an unknown kind]";

pub struct Content<'a> {
    server: &'a Server,
    cx: &'a Context,
    pub lines: Vec<String>,
    images: Vec<Image>,
}

impl<'a> Content<'a> {
    pub fn new(server: &'a Server, cx: &'a Context) -> Self {
        Self { server, cx, lines: Vec::new(), images: Vec::new() }
    }

    pub async fn add_block(&mut self, block: ContentBlock) {
        match block {
            ContentBlock::Text(block) => self.lines.push(block.text),
            ContentBlock::Image(image) => self.add_binary(&image.data, &image.mime_type).await,
            ContentBlock::Audio(audio) => self.add_binary(&audio.data, &audio.mime_type).await,
            ContentBlock::Resource(embedded) => self.add_resource(embedded.resource).await,
            ContentBlock::ResourceLink(link) => {
                let link = describe(&link.uri, &link.name, link.description.as_deref());
                self.lines.push(match self.server.resource_tool() {
                    Some(tool) => format!("[A link that {tool} opens] {link}"),
                    None => format!("[A link] {link}"),
                });
            }
            _ => self.lines.push(UNKNOWN.to_owned()),
        }
    }

    pub async fn add_resource(&mut self, resource: ResourceContents) {
        match resource {
            ResourceContents::TextResourceContents { text, .. } => self.lines.push(text),
            ResourceContents::BlobResourceContents { blob, mime_type, .. } => {
                let kind = mime_type.as_deref().unwrap_or("application/octet-stream");
                self.add_binary(&blob, kind).await;
            }
            _ => self.lines.push(UNKNOWN.to_owned()),
        }
    }

    /// The call has had its effect, so a part that cannot be kept does not fail it.
    async fn add_binary(&mut self, base64: &str, kind: &str) {
        if let Err(error) = self.show_or_save(base64, kind).await {
            self.lines.push(format!("[Left out: {kind}, because {error:#}]"));
        }
    }

    async fn show_or_save(&mut self, base64: &str, kind: &str) -> Result<()> {
        let bytes = BASE64_STANDARD.decode(base64).context("its base64 is invalid")?;
        if kind.starts_with("text/") || kind.ends_with("json") {
            self.lines.push(text::decode(&bytes));
            return Ok(());
        }
        if kind.starts_with("image/")
            && self.images.len() < MOST_PICTURES
            && let Ok(image) = sandbox::isolated(&Picture, &bytes, self.cx.workload()).await
        {
            self.images.push(image);
            return Ok(());
        }
        let subtype = kind.rsplit('/').next().filter(|it| it.chars().all(char::is_alphanumeric));
        let path = format!("downloads/mcp-{:x}.{}", text::digest(&bytes), subtype.unwrap_or("bin"));
        let note = format!("[Saved {} bytes of {kind} to {path}]", bytes.len());
        self.cx.with_files(move |files| files.write(&path, &bytes)).await?;
        self.lines.push(note);
        Ok(())
    }

    pub fn text(&self) -> String {
        text::as_data(&self.lines.join("\n"))
    }

    pub fn into_output(self) -> Output {
        Output::Pictures(self.text(), self.images)
    }
}

/// One line about a resource.
pub fn describe(uri: &str, name: &str, description: Option<&str>) -> String {
    let description = description.map(|words| format!(": {}", text::one_line(words, 300)));
    format!("{uri} ({name}){}", description.unwrap_or_default())
}
