use anyhow::{Context as _, Result, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};
use crate::{sandbox::Workspace, text};

const LARGEST: u64 = 10 << 20;

pub struct EditFile;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The file
    path: String,
    /// Must match exactly once, unless replace_all
    old_text: String,
    /// What replaces it
    new_text: String,
    /// Replace every match
    replace_all: Option<bool>,
}

impl BuiltInTool for EditFile {
    const NAME: &str = "edit_file";
    const EFFECT: Effect = Effect::World;
    type Args = Args;

    fn description(&self) -> String {
        "Replace text in a workspace file.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        Ok(cx.with_files(move |files| edit(files, &args)).await?.into())
    }
}

fn edit(files: &Workspace, args: &Args) -> Result<String> {
    let path = &args.path;
    ensure!(!args.old_text.is_empty(), "old_text is empty; use write_file to make a file");
    let bytes = files.read(path, LARGEST)?;
    let encoding = text::detect(&bytes);
    let content = encoding.decode_without_bom_handling(&bytes).0;
    ensure!(!content.contains('\0'), "{path} is binary, not text; it was not changed");
    let plain = content.replace("\r\n", "\n");
    let end = char::from(text::line_end(plain.as_bytes())).to_string();
    let [old, new] =
        [&args.old_text, &args.new_text].map(|it| it.replace("\r\n", "\n").replace('\n', &end));
    let found: Vec<usize> = plain.match_indices(&old).map(|(at, _)| at).collect();
    let count = found.len();
    ensure!(
        count > 0,
        "old_text matches 0 times in {path}; copy it exactly.{}",
        nearest(&plain, &old)
    );
    ensure!(
        count == 1 || args.replace_all == Some(true),
        "old_text matches {count} times in {path}; include more of the text around it, or set \
         replace_all"
    );
    // Only what differs is replaced, so that even mixed line ends inside a match stay as they are.
    let same = |a: &mut dyn Iterator<Item = (char, char)>| {
        a.take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum::<usize>()
    };
    let head = same(&mut old.chars().zip(new.chars()));
    let old_rest = old.get(head..).unwrap_or_default();
    let new_rest = new.get(head..).unwrap_or_default();
    let tail = same(&mut old_rest.chars().rev().zip(new_rest.chars().rev()));
    let mut inserted = new_rest.get(..new_rest.len() - tail).unwrap_or_default().to_owned();
    let returns: Vec<usize> =
        content.match_indices("\r\n").enumerate().map(|(before, (at, _))| at - before).collect();
    if returns.len() * 2 > plain.matches('\n').count() {
        inserted = inserted.replace('\n', "\r\n");
    }
    let inserted = encoded(&inserted, encoding).with_context(|| {
        format!("{path} is in {}, which cannot hold new_text; it was not changed", encoding.name())
    })?;
    let in_content = |at: usize| at + returns.partition_point(|removed| *removed < at);
    let edges = found.iter().flat_map(|at| [at + head, at + old.len() - tail]).map(in_content);
    let mut edited = Vec::with_capacity(bytes.len());
    let mut from = 0;
    for [start, end] in in_bytes(&bytes, encoding, edges).as_chunks().0 {
        edited.extend([&bytes[from..*start], &inserted].concat());
        from = *end;
    }
    edited.extend(&bytes[from..]);
    files.write(path, &edited)?;
    Ok(format!("Replaced {count} in {path}."))
}

/// Where ascending offsets in the decoded text lie in the file.
fn in_bytes(
    bytes: &[u8],
    encoding: &'static Encoding,
    offsets: impl Iterator<Item = usize>,
) -> Vec<usize> {
    if encoding == UTF_8 && str::from_utf8(bytes).is_ok() {
        return offsets.collect();
    }
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut read = 0;
    let mut written = 0;
    let find = |offset| {
        while written < offset && read < bytes.len() {
            written += decoder.decode_to_utf8(&bytes[read..=read], &mut [0; 32], false).2;
            read += 1;
        }
        read
    };
    offsets.map(find).collect()
}

fn encoded(text: &str, encoding: &'static Encoding) -> Option<Vec<u8>> {
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let unit = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Some(text.encode_utf16().flat_map(unit).collect());
    }
    let (bytes, _, had_errors) = encoding.encode(text);
    (!had_errors).then(|| bytes.into_owned())
}

/// The lines most like `wanted`, since the usual slip is a space or a word.
fn nearest(content: &str, wanted: &str) -> String {
    let (lines, wanted): (Vec<&str>, Vec<&str>) =
        (content.lines().collect(), wanted.lines().collect());
    let Some((lead, key)) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())
    else {
        return String::new();
    };
    let key = text::clip(key, 200);
    let likeness =
        |at: &usize| (strsim::sorensen_dice(&text::clip(lines[*at], 200), &key) * 1000.0) as u32;
    let best =
        (0..lines.len().min(50_000)).rev().max_by_key(likeness).filter(|at| likeness(at) > 200);
    let shown = best.into_iter().flat_map(|at| {
        lines.iter().zip(1..).skip(at.saturating_sub(lead)).take(wanted.len().min(20))
    });
    match shown
        .map(|(line, number)| format!("\n{number}\t{}", text::clip(line, 400)))
        .collect::<String>()
    {
        shown if shown.is_empty() => shown,
        shown => format!(" The nearest text is:{shown}"),
    }
}
