//! Paging through a large table with `read_document`.

use regex::Regex;

use crate::{documents::zipped, support::*};

const PARTS: usize = 1500;

fn parts() -> Vec<[String; 2]> {
    let parts = (1..=PARTS).map(|number| [format!("Größe {number}"), format!("shelf {number}")]);
    [["name".to_owned(), "place".to_owned()]].into_iter().chain(parts).collect()
}

/// The sheets `Parts` and `Notes`, with each row and cell written by the given pattern.
fn sheets(row: &str, cell: &str) -> [String; 2] {
    let notes = vec![["note", "by"].map(str::to_owned), ["Counted", "Ada"].map(str::to_owned)];
    let write = |cells: &[String; 2]| {
        row.replace('*', &cells.clone().map(|it| cell.replace('*', &it)).concat())
    };
    [parts(), notes].map(|rows| rows.iter().map(write).collect())
}

fn xlsx() -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id, kind, target| {
        format!(r#"<Relationship Id="{id}" Type="{KINDS}/{kind}" Target="{target}"/>"#)
    };
    let links = |links: &[String]| format!("<Relationships>{}</Relationships>", links.concat());
    let [parts, notes] = sheets("<row>*</row>", r#"<c t="inlineStr"><is><t>*</t></is></c>"#)
        .map(|rows| format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
    let names =
        r#"<sheet name="Parts" sheetId="1" r:id="a"/><sheet name="Notes" sheetId="2" r:id="b"/>"#;
    zipped(&[
        ("_rels/.rels", &links(&[link("a", "officeDocument", "xl/workbook.xml")])),
        (
            "xl/workbook.xml",
            &format!(r#"<workbook xmlns:r="{KINDS}"><sheets>{names}</sheets></workbook>"#),
        ),
        (
            "xl/_rels/workbook.xml.rels",
            &links(&[
                link("a", "worksheet", "worksheets/a.xml"),
                link("b", "worksheet", "worksheets/b.xml"),
            ]),
        ),
        ("xl/worksheets/a.xml", &parts),
        ("xl/worksheets/b.xml", &notes),
    ])
}

fn ods() -> Vec<u8> {
    let [parts, notes] = sheets(
        "<table:table-row>*</table:table-row>",
        r#"<table:table-cell office:value-type="string"><text:p>*</text:p></table:table-cell>"#,
    );
    let table = |name, rows| format!(r#"<table:table table:name="{name}">{rows}</table:table>"#);
    let tables = table("Parts", parts) + &table("Notes", notes);
    zipped(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>"),
        ("content.xml", &format!("<office:document-content>{tables}</office:document-content>")),
    ])
}

/// Follows each page's last line to the end.
async fn pages(w: &World, path: &str) -> Vec<String> {
    let next = Regex::new(r"read on with (?:sheet (\d+))?(?: and )?(?:offset (\d+))?\]$").unwrap();
    let mut pages = vec![w.tool("read_document", json!({ "path": path })).await];
    while let Some(found) = next.captures(pages.last().unwrap()) {
        let [sheet, offset] =
            [1, 2].map(|at| found.get(at).map(|it| it.as_str().parse::<u32>().unwrap()));
        pages.push(
            w.tool("read_document", json!({ "path": path, "sheet": sheet, "offset": offset }))
                .await,
        );
    }
    pages
}

#[tokio::test]
async fn the_pages_of_a_large_table_hold_each_row_once_under_its_header() {
    let w = World::started().await;
    let rows = |mark| parts().iter().map(|row| row.join(mark)).collect::<Vec<_>>();
    let csv = format!("Stock list\n\n{}", rows(",").join("\n"));
    for (path, content) in [("a.csv", csv.into_bytes()), ("a.xlsx", xlsx()), ("a.ods", ods())] {
        w.put(path, content);
        let mut pages = pages(&w, path).await;
        has(pages.last().unwrap(), &["that is the end]"]);
        if path == "a.csv" {
            has(&pages[0], &["Stock list", "[Rows 1 to ", "of 1502, where row 2 is the header"]);
        } else {
            has(&pages[0], &["1. Parts (1501 rows), 2. Notes (2 rows)"]);
            has(&pages.pop().unwrap(), &["Counted | Ada", "Rows 1 to 2 of 2 in sheet 2 of 2"]);
        }
        assert!(
            pages.len() > 2 && pages.iter().all(|it| it.matches("name | place\n").count() == 1)
        );
        let read: Vec<&str> =
            pages.iter().flat_map(|it| it.lines()).filter(|it| it.contains("Größe")).collect();
        assert_eq!(read, rows(" | ")[1..]);
    }
}

#[tokio::test]
async fn a_sheet_is_found_by_name_and_what_cannot_be_paged_says_why() {
    let w = World::started().await;
    w.put("a.xlsx", xlsx());
    w.put("a.txt", "Words");
    for (arguments, expected) in [
        (json!({ "path": "a.xlsx", "sheet": "notes" }), "Counted | Ada"),
        (json!({ "path": "a.xlsx", "sheet": "Sums" }), "2. Notes"),
        (json!({ "path": "a.xlsx", "offset": 1502 }), "only 1501 rows"),
        (json!({ "path": "a.xlsx", "offset": 0, "question": "Ada" }), "Counted | Ada"),
        (json!({ "path": "a.xlsx", "offset": 9, "question": "Ada" }), "give a file with either"),
        (json!({ "path": "a.txt", "offset": 9 }), "are for tables"),
    ] {
        has(&w.tool("read_document", arguments).await, &[expected]);
    }
}
