//! A table that is too long to show whole, one page of rows at a time.

use anyhow::{Context, Result, ensure};

use super::Section;
use crate::text;

const PAGE_CHARS: usize = 14_000;
/// The most that the repeated header, and the list of sheets, each take of a page.
const HEADING_CHARS: usize = 4000;

pub fn is_table(sections: &[Section]) -> bool {
    sections.iter().all(|section| !section.header.is_empty())
}

/// The rows of one sheet from `first` on. They count from 1, and empty ones do not count.
pub fn page_of_rows(sheets: &[Section], sheet: Option<&str>, first: usize) -> Result<String> {
    let index = sheet.map_or(Ok(0), |wanted| find(sheets, wanted))?;
    let Section { place, header, text } = sheets.get(index).context("it is empty")?;
    let rows: Vec<&str> = text.lines().collect();
    let total = rows.len();
    let skipped = first.saturating_sub(1);
    ensure!(skipped < total, "it has only {}; give a lower offset", text::counted(total, "row"));

    let mut lines = Vec::new();
    if sheets.len() > 1 && index == 0 && skipped == 0 {
        lines.push(format!("[Sheets: {}]", contents(sheets)));
    }
    lines.extend((!place.is_empty()).then(|| format!("[{}]", text::one_line(place, 100))));
    let header_index = rows.iter().position(|row| row == header).unwrap_or(0);
    lines.extend((header_index < skipped).then(|| text::clip(header, HEADING_CHARS)));
    let mut length: usize = lines.iter().map(|line| line.chars().count() + 1).sum();
    let mut last = skipped;
    for row in rows.iter().skip(skipped) {
        length += row.chars().count() + 1;
        // A row that is longer than a page has one to itself.
        if length > PAGE_CHARS && last > skipped {
            break;
        }
        lines.push((*row).to_owned());
        last += 1;
    }

    let number = index + 1;
    let next = match (last < total, sheets.len()) {
        (true, 1) => format!("read on with offset {}", last + 1),
        (true, _) => format!("read on with sheet {number} and offset {}", last + 1),
        (false, count) if number < count => format!("read on with sheet {}", number + 1),
        (false, _) => "that is the end".to_owned(),
    };
    let of_sheet = match sheets.len() {
        1 => String::new(),
        count => format!(" in sheet {number} of {count}"),
    };
    Ok(format!(
        "{}\n[Rows {} to {last} of {total}{of_sheet}, where row {} is the header; {next}]",
        text::as_data(&lines.join("\n")),
        skipped + 1,
        header_index + 1
    ))
}

/// A number goes before a name, so that the number in a page's last line always leads on.
fn find(sheets: &[Section], wanted: &str) -> Result<usize> {
    let wanted = wanted.trim().to_lowercase();
    let numbered = (0..sheets.len()).find(|index| (index + 1).to_string() == wanted);
    let named = || sheets.iter().position(|sheet| name(sheet).to_lowercase() == wanted);
    numbered.or_else(named).with_context(|| match sheets {
        [only] if only.place.is_empty() => "it has no sheets; leave out `sheet`".to_owned(),
        _ => format!(
            "it has no such sheet with rows; give one of\n{}",
            text::as_data(&contents(sheets))
        ),
    })
}

fn name(sheet: &Section) -> &str {
    sheet.place.strip_prefix("sheet ").unwrap_or_default().trim()
}

fn contents(sheets: &[Section]) -> String {
    let entries = sheets.iter().zip(1..).map(|(sheet, number)| {
        format!("{number}. {} ({})", name(sheet), text::counted(sheet.text.lines().count(), "row"))
    });
    text::clip(&entries.collect::<Vec<_>>().join(", "), HEADING_CHARS)
}
