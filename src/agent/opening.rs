//! From an inbox row to the message that the model reads, attachments and all.

use anyhow::{Context as _, Result, ensure};

use super::{heading::heading, reports};
use crate::{
    capacity::Lease,
    config::redact,
    domain::{Attachment, Entry, Image, Media, Work},
    model,
    sandbox::{self, Picture},
    store::Queued,
    text, time,
    tools::Context,
};

const DOWNLOAD_TRIES: u32 = 3;

pub struct Opening {
    /// `None` if nothing of the message could be read.
    pub entry: Option<Entry>,
    /// What the sender is to be told about their attachments.
    pub problems: Vec<String>,
}

pub async fn prepare(cx: &Context, row: &Queued) -> Result<Opening> {
    let heading = heading(cx, row);
    let told = |text: &str| {
        Ok(Opening { entry: Some(Entry::user(format!("{heading}\n{text}"))), problems: Vec::new() })
    };
    let (text, context, files, mut images) = match &row.work {
        Work::Message { text, context, files, images, .. } => {
            (text, context, files, images.clone())
        }
        Work::Wakeup { text, .. } => {
            let running = reports::still_running(&mut cx.app.store.read().await?, row.chat).await?;
            return told(&format!("{text}{running}"));
        }
        Work::Subagent { task: text, .. }
        | Work::Note { text }
        | Work::Task { text, .. }
        | Work::Then { text, .. } => return told(text),
        _ => return Ok(Opening { entry: None, problems: Vec::new() }),
    };
    let mut words = text.clone();
    let mut problems = Vec::new();
    let mut is_readable = !text.is_empty() || files.is_empty();
    for (file, number) in files.iter().zip(1..) {
        let name = safe_name(&file.name);
        let path = if files.len() > 1 {
            format!("inbox/{}-{number}-{name}", row.id)
        } else {
            format!("inbox/{}-{name}", row.id)
        };
        match take(cx, file, path).await {
            Ok((told, image)) => {
                words = format!("{words}\n{told}");
                is_readable = true;
                images.extend(image);
            }
            Err(error) => {
                let what = match file.kind {
                    Media::Voice | Media::QuotedVoice => "the voice note",
                    Media::Picture | Media::File => &name,
                };
                problems.push(redact(&format!("I could not take in {what}: {error:#}.")));
                words += &format!("\n[{what} did not arrive; the user has been told why]");
            }
        }
    }
    let words = words.trim();
    let entry = Entry::User { text: format!("{heading}\n{context}{words}"), images };
    Ok(Opening { entry: is_readable.then_some(entry), problems })
}

/// Returns what to tell the model about the file, and the picture if it is one.
async fn take(cx: &Context, file: &Attachment, path: String) -> Result<(String, Option<Image>)> {
    let config = cx.app.config();
    let (content, _lease) = download(cx, file).await?;
    if let Media::Voice | Media::QuotedVoice = file.kind {
        let heard = model::transcribe(&config, &safe_name(&file.name), content).await?;
        ensure!(!heard.trim().is_empty(), "I heard no words in it");
        let told = match file.kind {
            Media::QuotedVoice => format!("[quoted voice note]\n{}", text::as_data(heard.trim())),
            _ => format!("[voice note] {}", heard.trim()),
        };
        return Ok((told, None));
    }
    let image = match file.kind {
        Media::Picture => sandbox::isolated(&Picture, &content, cx.workload()).await.ok(),
        _ => None,
    };
    let told = format!("[attached, saved as {path} ({} bytes)]", content.len());
    cx.with_files(move |files| files.write(&path, &content)).await?;
    Ok((told, image))
}

async fn download(cx: &Context, file: &Attachment) -> Result<(Vec<u8>, Lease)> {
    let platform = cx.origin.chat.place.address.platform();
    let source = cx.downloaders.get(&platform);
    let source = source.with_context(|| format!("{platform} is not connected"))?;
    let most = source.most_bytes();
    ensure!(
        file.bytes <= most,
        "it is too large; a bot can fetch {} MB, so send a smaller file or a link",
        most >> 20
    );
    let mut lease = Lease::new(cx.workload());
    lease.grow(file.bytes.try_into()?).await?;
    let mut failures = 0;
    loop {
        match source.download(&file.reference).await {
            Err(_) if failures + 1 < DOWNLOAD_TRIES => failures += 1,
            done => return Ok((done?, lease)),
        }
        tokio::time::sleep(time::backoff(failures)).await;
    }
}

/// Letters, digits and a few marks, keeping the ending.
fn safe_name(name: &str) -> String {
    let last = name.rsplit(['/', '\\']).next().unwrap_or(name);
    let kept: Vec<char> = last
        .chars()
        .map(|c| if c.is_alphanumeric() || "._-".contains(c) { c } else { '_' })
        .collect();
    let name = String::from_iter(kept.iter().skip(kept.len().saturating_sub(50)));
    Some(name.trim_matches('.')).filter(|name| !name.is_empty()).unwrap_or("file").to_owned()
}
