//! `lapwing send`.

use std::{
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use tokio::fs::File;

use crate::{access, app::App, bus, domain::MessageBody, text};

const LONGEST_TEXT: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// telegram:CHAT[:TOPIC], discord:CHANNEL, terminal, or a known chat's name
    address: String,
    /// Read from standard input if it is `-`, or if there is neither text nor a file
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    /// Attach a file; can be given several times
    #[arg(short, long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Render the text as Markdown
    #[arg(long)]
    markdown: bool,
}

fn read(source: impl Read, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(most + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= most, "it is larger than the limit of {} MB", most >> 20);
    Ok(bytes)
}

pub async fn run(app: &App, args: Args) -> Result<String> {
    let to = access::find_chat(app, &args.address).await?;
    let text = match args.text {
        Some(text) if text != "-" => text,
        None if !args.file.is_empty() || io::stdin().is_terminal() => String::new(),
        _ => text::decode(&read(io::stdin(), LONGEST_TEXT).context("cannot send standard input")?),
    };
    ensure!(
        !text.trim().is_empty() || !args.file.is_empty(),
        "there is nothing to send; give a text or --file"
    );
    let mut body = MessageBody { markdown: args.markdown, ..MessageBody::plain(text) };
    let mut files = Vec::new();
    for path in &args.file {
        let most = to.address.platform().largest_file();
        let copy = async { app.store.add_file(File::open(path).await?, most).await };
        files.push(copy.await.with_context(|| format!("cannot send {}", path.display()))?);
        body.files.push(path.file_name().unwrap_or_default().to_string_lossy().into_owned());
    }
    bus::send(&app.store, &to, body, files, None).await?;
    Ok(format!("Queued for {}. The gateway delivers it, now or when it next runs.", to.address))
}
