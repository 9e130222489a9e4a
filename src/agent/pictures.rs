//! An answer with the workspace's pictures that its Markdown embeds.

use anyhow::{Result, ensure};

use super::outcome::{TurnOutcome, words};
use crate::{
    domain::{FileId, Media, MessageBody},
    store, text,
    tools::{Context, Scope},
};

const MOST: usize = 10;

/// The model's answer, ready to be sent.
#[derive(Clone, Default)]
pub struct Illustrated {
    pub body: MessageBody,
    /// One for each file that `body` names.
    pub files: Vec<FileId>,
}

/// Each picture leaves its caption in the text. One that cannot be sent leaves the reason.
pub async fn illustrate(cx: Option<&Context>, outcome: &TurnOutcome) -> Result<Illustrated> {
    let TurnOutcome::Answered(reply) = outcome else { return Ok(Illustrated::default()) };
    let mut answer = Illustrated { body: MessageBody::markdown(words(reply)), files: Vec::new() };
    let has_files = |cx: &&Context| matches!(cx.scope, Scope::Chat | Scope::Task);
    let Some(cx) = cx.filter(has_files).filter(|_| reply.text.contains("![")) else {
        return Ok(answer);
    };
    let mut sent: Vec<String> = Vec::new();
    let mut replacements = Vec::new();
    for picture in text::embedded_pictures(&answer.body.text) {
        let Some(path) = local_path(&picture.target) else { continue };
        if !sent.contains(&path) {
            match take(cx, &path, sent.len()).await {
                Ok(file) => answer.files.push(file),
                Err(error) if store::is_outage(&error) => return Err(error),
                Err(error) => {
                    let why = format!("{error:#}").replace("; list_dir shows what does", "");
                    replacements
                        .push((picture.span, format!("{} (no picture: {why})", picture.caption)));
                    continue;
                }
            }
            answer.body.files.push(path.rsplit('/').next().unwrap_or(&path).to_owned());
            sent.push(path);
        }
        replacements.push((picture.span, picture.caption));
    }
    for (span, words) in replacements.into_iter().rev() {
        answer.body.text.replace_range(span, &words);
    }
    Ok(answer)
}

/// Models write a file's path bare, or behind one of these schemes.
fn local_path(target: &str) -> Option<String> {
    let behind =
        ["sandbox:", "file://", "attachment://"].iter().find_map(|it| target.strip_prefix(it));
    let is_remote = behind.is_none() && url::Url::parse(target).is_ok();
    (!is_remote).then(|| behind.unwrap_or(target).trim_start_matches("./").replace("%20", " "))
}

async fn take(cx: &Context, path: &str, taken: usize) -> Result<FileId> {
    ensure!(taken < MOST, "an answer can have {MOST}");
    let is_a_picture =
        Media::by_name(path) == Media::Picture || path.to_lowercase().ends_with(".svg");
    ensure!(is_a_picture, "{path} is not named as one");
    cx.store_file(path, cx.audience.address.platform()).await
}
