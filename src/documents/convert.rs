//! From a file's bytes to its text. It runs in a child process, since these parsers do panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, bail, ensure};
use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use serde::{Deserialize, Serialize};

use super::{Section, tables, word};
use crate::{sandbox::Isolated, text};

const ENCRYPTED: &str = "it is encrypted with a password; ask for a copy without one";

#[derive(Serialize, Deserialize)]
pub struct Convert {
    pub name: String,
    pub seconds: u64,
}

impl Isolated for Convert {
    const NAME: &str = "document";
    type Output = Vec<Section>;

    fn seconds(&self) -> u64 {
        self.seconds
    }

    /// The content decides, since programs save HTML and CSV as `.xls`.
    fn run(self, file: Vec<u8>) -> Result<Vec<Section>> {
        let extension = self.name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let has =
            |sign: &[u8], within| file.windows(sign.len()).take(within).any(|part| part == sign);
        let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let sections = match &file[..] {
            _ if file.starts_with(b"%PDF-") || (extension == "pdf" && has(b"%PDF-", 1024)) => {
                pdf(&file)?
            }
            [b'P', b'K', 3, 4, ..] if has(b"word/document", usize::MAX) => {
                plain(word::text(&file)?)
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] if has(&wide("EncryptedPackage"), usize::MAX) => {
                bail!(ENCRYPTED)
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] if extension == "doc" => {
                bail!("it is in Word's old format; ask for it as .docx or PDF")
            }
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => tables::workbook(&file)?,
            _ => {
                ensure!(
                    !["pdf", "docx", "xlsx"].contains(&&*extension),
                    "it is damaged, or not really a .{extension} file"
                );
                from_text(&file, &extension)?
            }
        };
        ensure!(sections.iter().any(|it| !it.text.trim().is_empty()), "it is empty");
        Ok(sections)
    }
}

fn plain(text: String) -> Vec<Section> {
    vec![Section { text, ..Section::default() }]
}

fn from_text(file: &[u8], extension: &str) -> Result<Vec<Section>> {
    let content = text::decode(file).replace("\r\n", "\n").replace('\r', "\n");
    ensure!(
        !content.contains('\0'),
        "it is not text, PDF, Word or Excel; read_image reads pictures"
    );
    let start = content.trim_start().chars().take(20).collect::<String>().to_lowercase();
    if extension.starts_with("htm")
        || ["<!doctype html", "<html", "<table"].iter().any(|it| start.starts_with(it))
    {
        let page = lapwing_html::parse(&text::decode_page(file, ""));
        page.select("script, style, template").remove();
        return Ok(plain(page.formatted_text().trim().to_owned()));
    }
    match extension {
        "csv" | "tsv" | "xls" => tables::delimited(&content),
        _ => Ok(plain(content.trim().to_owned())),
    }
}

fn pdf(file: &[u8]) -> Result<Vec<Section>> {
    const DAMAGED: &str = "it is a damaged PDF";
    let is_encrypted = file.windows(8).any(|part| part == b"/Encrypt");
    let mut document =
        Document::load_mem(file).ok().context(if is_encrypted { ENCRYPTED } else { DAMAGED })?;
    // Many files are encrypted only to mark them as not for printing, and have an empty password.
    if document.is_encrypted() {
        document.decrypt("").ok().context(ENCRYPTED)?;
    }
    let mut sections = Vec::new();
    let mut has_text = false;
    let mut failed = 0;
    for number in document.get_pages().into_keys() {
        let mut words = String::new();
        let read = catch_unwind(AssertUnwindSafe(|| {
            output_doc_page(&document, &mut PlainTextOutput::new(&mut words), number)
        }));
        has_text |= !words.trim().is_empty();
        if !matches!(read, Ok(Ok(()))) {
            failed += 1;
            words += "\n[the rest of this page could not be read]";
        }
        let lines: Vec<&str> =
            words.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let text = if lines.is_empty() {
            "[no text; perhaps a scan]".to_owned()
        } else {
            lines.join("\n")
        };
        sections.push(Section { place: format!("page {number}"), text, ..Section::default() });
    }
    ensure!(
        !sections.is_empty() && (has_text || failed == 0),
        if is_encrypted { ENCRYPTED } else { DAMAGED }
    );
    ensure!(has_text, "it has no text, only scanned pages; it needs OCR first");
    Ok(sections)
}
