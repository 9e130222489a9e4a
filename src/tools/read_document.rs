use std::{collections::HashMap, ops::ControlFlow};

use anyhow::{Context as _, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};
use crate::{
    documents,
    documents::{Convert, Section},
    errors::ensure,
    model, sandbox,
    store::Passage,
    sync::KeyedSemaphore,
    text,
};

const LARGEST: u64 = 50 << 20;
const WHOLE_CHARS: usize = 14_000;
const MOST_FILES: usize = 500;
const PASSAGES: usize = 8;
const CANDIDATES: usize = 40;
/// A document of more passages is searched by its words alone.
const MOST_EMBEDDED: usize = 10_000;
/// Few enough that other writers are not kept waiting.
const IN_ONE_COMMIT: usize = 100;

/// Two calls about one document index it once.
static INDEXING: KeyedSemaphore<String> = KeyedSemaphore::new(1);

pub struct ReadDocument;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// A file, or a folder such as knowledge
    path: String,
    /// What to look for, if it is large or a folder
    question: Option<String>,
    /// A sheet's number or name
    sheet: Option<String>,
    /// A table's row to start at
    offset: Option<usize>,
}

impl BuiltInTool for ReadDocument {
    const NAME: &str = "read_document";
    const EFFECT: Effect = Effect::Reads;
    const GROUP: Option<&str> = Some("files");
    type Args = Args;

    fn description(&self) -> String {
        "Read PDF, Word, Excel, CSV, HTML or text, or find the passages that answer a question."
            .to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        let path = args.path.clone();
        let question = args.question.filter(|text| !text.trim().is_empty());
        let (files, is_folder) = cx.with_files(move |files| list(files, &path)).await?;
        ensure!(!files.is_empty(), "{} holds no files", args.path);
        let first_row = args.offset.unwrap_or(1);
        let wants_rows = args.sheet.is_some() || first_row > 1;
        ensure!(
            !wants_rows || (question.is_none() && !is_folder),
            "sheet and offset page through one file, while a question searches all of it; give a file with either"
        );
        let mut read = None;
        if let ([file], false) = (&files[..], is_folder)
            && (question.is_none() || !file.is_indexed(cx).await?.1)
        {
            let sections = convert(cx, &file.path).await?;
            let whole = documents::whole(&sections);
            let length = whole.chars().count();
            let is_table = documents::is_table(&sections);
            ensure!(
                is_table || !wants_rows,
                "sheet and offset are for tables, and {} is none; leave them out, or give a question",
                file.path
            );
            if wants_rows || (is_table && length > WHOLE_CHARS && question.is_none()) {
                let page = documents::page_of_rows(&sections, args.sheet.as_deref(), first_row);
                return Ok(page.with_context(|| format!("cannot read {}", file.path))?.into());
            }
            if length <= WHOLE_CHARS {
                return Ok(text::as_data(&whole).into());
            }
            if question.is_none() {
                let start = text::as_data(&text::clip(&whole, WHOLE_CHARS / 2));
                return Ok(format!(
                    "{start}\n[The start of {length} characters; ask again with a question]"
                )
                .into());
            }
            read = Some(sections);
        }
        let Some(question) = question else {
            let names: Vec<&str> = files.iter().take(100).map(|file| file.path.as_str()).collect();
            return Ok(format!(
                "Give a question to search these {} files:\n{}",
                files.len(),
                names.join("\n")
            )
            .into());
        };
        let mut sources = HashMap::new();
        let mut notes = Vec::new();
        for file in &files {
            match file.index(cx, read.take(), &mut notes).await {
                Ok(source) => drop(sources.insert(source, file.path.as_str())),
                Err(error) if is_folder => notes.push(format!("{error:#}")),
                Err(error) => return Err(error.into()),
            }
        }
        let found = search(cx, sources.keys().cloned().collect(), &question, &mut notes).await?;
        let shown = found.iter().map(|it| {
            let at = format!("{}, {}", sources.get(&it.source).unwrap_or(&""), it.label);
            format!("[{}]\n{}", at.trim_end_matches([',', ' ']), it.text)
        });
        let shown = shown.collect::<Vec<_>>().join("\n\n");
        notes.extend(
            (files.len() == MOST_FILES)
                .then(|| format!("Only the first {MOST_FILES} files were searched")),
        );
        notes.dedup();
        let notes: String = notes.iter().take(10).map(|note| format!("\n[{note}]")).collect();
        Ok((if shown.is_empty() {
            "No passage matches; try other words.".to_owned()
        } else {
            text::as_data(&shown)
        } + &notes)
            .into())
    }
}

struct File {
    path: String,
    key: String,
    /// Its size and time.
    stamp: String,
}

fn list(files: &sandbox::Workspace, root: &str) -> Result<(Vec<File>, bool)> {
    let mut found = Vec::new();
    let is_folder = files.open_dir(root).is_ok();
    files.walk(root, |path, below| {
        let is_hidden = is_folder && below.split('/').any(|name| name.starts_with('.'));
        if !is_hidden && let Ok(Ok(about)) = files.open_file(path).map(|file| file.metadata()) {
            let key = files.whole_path(path).display().to_string();
            let stamp = format!("{} {:?}", about.len(), about.modified().ok());
            found.push(File { path: path.to_owned(), key, stamp });
        }
        if found.len() < MOST_FILES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok((found, is_folder))
}

async fn convert(cx: &Context, path: &str) -> Result<Vec<Section>> {
    let job = Convert { name: path.to_owned(), seconds: 120 };
    let name = path.to_owned();
    let content = cx.with_files(move |files| files.read(&name, LARGEST)).await?;
    let sections = sandbox::isolated(&job, &content, cx.workload()).await;
    sections.with_context(|| format!("cannot read {path}"))
}

impl File {
    fn stamp(&self, cx: &Context) -> String {
        format!("{} {}", self.stamp, cx.app.config().embeddings.as_ref().map_or("", |it| &it.model))
    }

    /// The source of its passages, and whether they are up to date.
    async fn is_indexed(&self, cx: &Context) -> Result<(String, bool)> {
        let mut tx = cx.app.store.write().await?;
        let (source, stamp) = tx.document(&self.key).await?;
        tx.commit().await.map(|()| (source, stamp == self.stamp(cx)))
    }

    async fn index(
        &self,
        cx: &Context,
        read: Option<Vec<Section>>,
        notes: &mut Vec<String>,
    ) -> Result<String> {
        let _alone = INDEXING.of(self.key.clone()).acquire_owned().await?;
        let (source, is_current) = self.is_indexed(cx).await?;
        if is_current {
            return Ok(source);
        }
        let passages = documents::passages(&match read {
            Some(sections) => sections,
            None => convert(cx, &self.path).await?,
        });
        let texts: Vec<&str> = passages
            .iter()
            .map(|(_, text)| text.as_str())
            .filter(|_| passages.len() <= MOST_EMBEDDED)
            .collect();
        let vectors = embed(cx, &texts, notes).await;
        let mut tx = cx.app.store.write().await?;
        tx.stamp_document(&self.key, "").await?;
        tx.unindex(&source).await?;
        for (at, (label, text)) in passages.iter().enumerate() {
            let vector = vectors.as_ref().and_then(|all| all.get(at));
            tx.index(&source, label, text, vector.map(Vec::as_slice)).await?;
            if at % IN_ONE_COMMIT == IN_ONE_COMMIT - 1 {
                tx.commit().await?;
                tx = cx.app.store.write().await?;
            }
        }
        // Without its embeddings it is indexed again next time.
        if vectors.is_some() {
            tx.stamp_document(&self.key, &self.stamp(cx)).await?;
        }
        tx.commit().await.map(|()| source)
    }
}

/// Empty if no model is configured, and `None` if it failed.
async fn embed(cx: &Context, texts: &[&str], notes: &mut Vec<String>) -> Option<Vec<Vec<f32>>> {
    let config = cx.app.config();
    let Some(service) = &config.embeddings else { return Some(Vec::new()) };
    let failed =
        |error| notes.push(format!("Searched by words alone, as the embeddings failed: {error:#}"));
    model::embed(&config, service, texts).await.map_err(failed).ok()
}

/// Fuses the two rankings by rank alone, since their scores have nothing in common.
async fn search(
    cx: &Context,
    sources: Vec<String>,
    question: &str,
    notes: &mut Vec<String>,
) -> Result<Vec<Passage>> {
    let vector = embed(cx, &[question], notes).await.and_then(|mut all| all.pop());
    let mut db = cx.app.store.read_at_length().await?;
    let mut alike = Vec::new();
    let by_words = db.search(&sources, question, CANDIDATES as i64).await?;
    for source in &sources {
        if let Some(vector) = &vector {
            alike.extend(db.nearest(source, vector, CANDIDATES).await?);
        }
    }
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    let by_meaning = alike.into_iter().take(CANDIDATES).map(|(_, passage)| passage);
    let mut fused: Vec<(f64, Passage)> = Vec::new();
    for (passage, rank) in by_words.into_iter().zip(1..).chain(by_meaning.zip(1..)) {
        let score = 1.0 / f64::from(10 + rank);
        match fused.iter_mut().find(|(_, known)| known.id == passage.id) {
            Some((sum, _)) => *sum += score,
            None => fused.push((score, passage)),
        }
    }
    fused.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(fused.into_iter().take(PASSAGES).map(|(_, passage)| passage).collect())
}
