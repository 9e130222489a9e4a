//! The text of a `.docx` file: paragraphs as lines, and tables as rows.

use std::io::{Cursor, Read};

use anyhow::{Context, Result};
use quick_xml::events::Event;

const DAMAGED: &str = "it is a damaged Word file";
const LARGEST_PART: u64 = 200 << 20;

pub fn text(file: &[u8]) -> Result<String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).ok().context(DAMAGED)?;
    let mut part = |name: &str| {
        let mut xml = String::new();
        archive.by_name(name).ok()?.take(LARGEST_PART).read_to_string(&mut xml).ok()?;
        words(&xml)
    };
    let body = part("word/document.xml").or_else(|| part("word/document2.xml")).context(DAMAGED)?;
    let notes =
        ["word/footnotes.xml", "word/endnotes.xml"].map(|name| part(name).unwrap_or_default());
    Ok(format!("{body}\n{}", notes.join("\n")).trim().to_owned())
}

fn words(xml: &str) -> Option<String> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let mut out = String::new();
    let mut in_text = false;
    let mut in_cells = 0_u32;
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "t" => in_text = true,
                "tc" => in_cells += 1,
                // The same content again, for older programs.
                "Fallback" => _ = reader.read_to_end(tag.name()).ok()?,
                _ => {}
            },
            Event::Empty(tag) if matches!(tag.local_name().as_ref(), "br" | "cr" | "tab") => {
                out.push(' ')
            }
            Event::Text(text) if in_text => out += &text,
            Event::GeneralRef(name) if in_text => {
                out += &html_escape::decode_html_entities(&format!("&{};", &*name))
            }
            Event::End(tag) => match tag.local_name().as_ref() {
                "t" => in_text = false,
                "p" => out.push(if in_cells > 0 { ' ' } else { '\n' }),
                "tc" => (in_cells, out) = (in_cells.saturating_sub(1), out + "| "),
                "tr" => {
                    out.truncate(out.trim_end_matches([' ', '|']).len());
                    out.push('\n');
                }
                _ => {}
            },
            Event::Eof => return Some(out),
            _ => {}
        }
    }
}
