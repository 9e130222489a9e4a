use std::{
    io::{self, Read},
    ops::ControlFlow,
};

use anyhow::{Result, anyhow};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BuiltInTool, Context, Effect, ToolResult};
use crate::{sandbox::Workspace, text};

const MOST_LINES: usize = 200;
const MOST_BYTES_OF_A_FILE: u64 = 1 << 30;

pub struct Grep;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// A regular expression
    pattern: String,
    /// File or folder, default the workspace
    path: Option<String>,
    /// Only files that match this
    glob: Option<String>,
    /// Default false
    ignore_case: Option<bool>,
    /// Lines around each match
    context: Option<usize>,
}

impl BuiltInTool for Grep {
    const NAME: &str = "grep";
    const EFFECT: Effect = Effect::Reads;
    const GROUP: Option<&str> = Some("files");
    type Args = Args;

    fn description(&self) -> String {
        "Search the contents of files.".to_owned()
    }

    async fn run(&self, args: Args, cx: &Context) -> ToolResult {
        Ok(cx.with_files(move |files| search(files, &args)).await?.into())
    }
}

fn search(files: &Workspace, args: &Args) -> Result<String> {
    let mut builder = RegexMatcherBuilder::new();
    let matcher = builder
        .case_insensitive(args.ignore_case == Some(true))
        .multi_line(true)
        .crlf(true)
        .line_terminator(None)
        .build(&args.pattern);
    let matcher = matcher
        .map_err(|error| anyhow!("{error}; put a backslash before ( [ . * to match them"))?;
    let only = args.glob.as_deref().map(super::glob::matcher).transpose()?;
    let context = args.context.unwrap_or(0).min(20);
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(16 << 20))
        .before_context(context)
        .after_context(context)
        .build();
    let mut lines = Vec::new();
    files.walk(args.path.as_deref().unwrap_or("."), |path, below| {
        if only.as_ref().is_none_or(|only| only.is_match(below) || only.is_match(path))
            && let Ok(file) = files.open_text(path)
            && let Err(error) = searcher.search_reader(
                &matcher,
                file.take(MOST_BYTES_OF_A_FILE),
                Found(path, &mut lines),
            )
        {
            lines.push(format!("[{path} was not searched to its end: {error}]"));
        }
        if lines.len() >= MOST_LINES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    if lines.len() >= MOST_LINES {
        lines.push(format!("[Stopped at the limit of {MOST_LINES} lines]"));
    }
    Ok(if lines.is_empty() { "Nothing matches.".to_owned() } else { lines.join("\n") })
}

struct Found<'a>(&'a str, &'a mut Vec<String>);

impl Found<'_> {
    fn add(&mut self, mark: char, number: Option<u64>, line: &[u8]) -> io::Result<bool> {
        let line = text::clip(String::from_utf8_lossy(line).trim_end(), 300);
        self.1.push(format!("{}{mark}{}{mark} {line}", self.0, number.unwrap_or(0)));
        Ok(self.1.len() < MOST_LINES)
    }
}

impl Sink for Found<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.add(':', found.line_number(), found.bytes())
    }

    fn context(&mut self, _: &Searcher, around: &SinkContext<'_>) -> io::Result<bool> {
        self.add('-', around.line_number(), around.bytes())
    }
}
