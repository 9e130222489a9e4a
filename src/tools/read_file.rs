use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};
use crate::{sandbox::Workspace, text};

const PAGE_LINES: u64 = 500;
const PAGE_CHARS: usize = 15_000;
/// A longer line is folded, and each fold counts as a line, so that paging reaches all of it.
const LINE_BYTES: u64 = 2000;

pub struct ReadFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The file
    path: String,
    /// First line, from 1
    offset: Option<u64>,
    /// Number of lines
    limit: Option<u64>,
}

impl BuiltInTool for ReadFile {
    const NAME: &str = "read_file";
    const EFFECT: Effect = Effect::Reads;
    type Args = Args;

    fn description(&self) -> String {
        "Read a text file of the user's.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        Ok(cx.with_files(move |files| page(files, &args)).await?.into())
    }
}

fn page(files: &Workspace, args: &Args) -> Result<String> {
    let mut file = files.open_text(&args.path)?;
    let mut start = Vec::new();
    file.by_ref().take(64 << 10).read_to_end(&mut start)?;
    let end = text::line_end(&start);
    let mut reader = BufReader::with_capacity(64 << 10, start.as_slice().chain(file));
    let first = args.offset.unwrap_or(1).max(1);
    let last = first.saturating_add(args.limit.unwrap_or(PAGE_LINES).clamp(1, PAGE_LINES) - 1);
    let mut page = String::new();
    let mut line = Vec::new();
    let mut number = 0;
    let mut chars = 0;
    while next_line(&mut reader, end, &mut line)? {
        number += 1;
        if number < first {
            continue;
        }
        let shown = String::from_utf8_lossy(&line);
        let shown = format!("{number}\t{}\n", shown.trim_end_matches(['\r', '\n']));
        chars += shown.chars().count();
        if number > last || chars > PAGE_CHARS {
            return Ok(format!("{page}[More follows: read on with offset {number}]"));
        }
        page += &shown;
    }
    ensure!(number >= first || first == 1, "{} has only {number} lines", args.path);
    Ok(if page.is_empty() { "[The file is empty]".to_owned() } else { page })
}

/// Reads a line or one fold of it. Returns false at the end of the file.
fn next_line(reader: &mut impl BufRead, end: u8, line: &mut Vec<u8>) -> Result<bool> {
    line.clear();
    reader.by_ref().take(LINE_BYTES).read_until(end, line)?;
    // A fold takes the rest of its last character with it, and a line end that follows directly.
    while line.last().is_some_and(|last| *last != end)
        && let Some(&next) = reader.fill_buf()?.first()
        && (next & 0xc0 == 0x80 || next == b'\n' || (next == b'\r' && line.last() != Some(&b'\r')))
    {
        line.push(next);
        reader.consume(1);
    }
    Ok(!line.is_empty())
}
