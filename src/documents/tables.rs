//! Sheets and delimited text. However a table was saved, its rows come out as `a | b | c`.

use std::{collections::HashMap, io::Cursor};

use anyhow::{Context, Result};
use calamine::{Data, Reader};

use super::Section;
use crate::text;

type Rows = Vec<Vec<String>>;

pub fn workbook(file: &[u8]) -> Result<Vec<Section>> {
    const UNREADABLE: &str = "it is damaged, encrypted, or not a Word or Excel file";
    let mut book =
        calamine::open_workbook_auto_from_rs(Cursor::new(file)).ok().context(UNREADABLE)?;
    let mut sections = Vec::new();
    for name in book.sheet_names() {
        let range = book
            .worksheet_range(&name)
            .ok()
            .with_context(|| format!("its sheet {name} is damaged"))?;
        let rows = range.rows().map(|row| row.iter().map(cell).collect());
        sections.push(section(format!("sheet {name}"), rows.collect()));
    }
    sections.retain(|section| !section.text.is_empty());
    Ok(sections)
}

fn cell(data: &Data) -> String {
    match data {
        // Excel shows fifteen digits, and so hides that 0.1 + 0.2 is not 0.3.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::DateTime(time) if time.is_duration() => format!("{:.2} h", time.as_f64() * 24.0),
        Data::DateTime(time) => {
            let shown = time
                .as_datetime()
                .map(|at| at.format(if time.as_f64() < 1.0 { "%T" } else { "%F %T" }));
            shown.map_or(time.to_string(), |shown| {
                shown.to_string().trim_end_matches(" 00:00:00").to_owned()
            })
        }
        other => other.to_string(),
    }
}

pub fn delimited(content: &str) -> Result<Vec<Section>> {
    let read = |content: &str, mark: u8, most: usize| -> Result<Rows> {
        let mut builder = csv::ReaderBuilder::new();
        let mut reader = builder
            .delimiter(mark)
            .has_headers(false)
            .flexible(true)
            .from_reader(content.as_bytes());
        reader
            .records()
            .take(most)
            .map(|row| Ok(row?.iter().map(str::to_owned).collect()))
            .collect()
    };
    // The separator is the one that most rows agree on, unless Excel has named it in a line.
    let agreement = |mark: &u8| {
        let mut widths: HashMap<usize, usize> = HashMap::new();
        read(content, *mark, 100)
            .unwrap_or_default()
            .iter()
            .for_each(|row| *widths.entry(row.len()).or_default() += 1);
        widths.into_iter().filter(|(width, _)| *width > 1).map(|(width, rows)| (rows, width)).max()
    };
    let (mark, content) = match content
        .split_once('\n')
        .map(|(first, rest)| (first.trim_matches('"').as_bytes(), rest))
    {
        Some(([b's', b'e', b'p', b'=', mark], rest)) => (*mark, rest),
        _ => ([b'|', b',', b';', b'\t'].into_iter().max_by_key(agreement).unwrap_or(b','), content),
    };
    Ok(vec![section(String::new(), read(content, mark, usize::MAX)?)])
}

fn section(place: String, mut rows: Rows) -> Section {
    rows.iter_mut().flatten().for_each(|cell| *cell = text::one_line(cell, usize::MAX));
    let filled = |row: &Vec<String>| row.iter().filter(|cell| !cell.is_empty()).count();
    rows.retain(|row| filled(row) > 0);
    let margin = rows
        .iter()
        .filter_map(|row| row.iter().position(|cell| !cell.is_empty()))
        .min()
        .unwrap_or(0);
    let line = |row: &Vec<String>| {
        let end = row.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
        row.get(margin..=end).unwrap_or_default().join(" | ")
    };
    // Titles and notes above a table fill fewer of its columns than its header does.
    let widest = rows.iter().take(50).map(filled).max().unwrap_or(0);
    let header = rows.iter().find(|row| filled(row) * 4 > widest * 3).map(line).unwrap_or_default();
    Section { place, header, text: rows.iter().map(line).collect::<Vec<_>>().join("\n") }
}
