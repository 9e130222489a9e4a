//! `read_document`, on files that the tests write as Word, Excel and PDF do.

use std::io::{Cursor, Write};

use crate::support::{site::Page, *};

pub fn zipped(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// One sheet, `Stock`, whose cells start at `column` and `row`.
fn workbook(rows: &[&[&str]], column: u8, row: usize) -> Vec<u8> {
    let rows = rows.iter().zip(row..).map(|(cells, row)| {
        let cells = cells.iter().zip(column..).map(|(text, column)| match text.parse::<f64>() {
            Ok(_) => format!(r#"<c r="{}{row}"><v>{text}</v></c>"#, char::from(column)),
            Err(_) => format!(
                r#"<c r="{}{row}" t="inlineStr"><is><t>{text}</t></is></c>"#,
                char::from(column)
            ),
        });
        format!(r#"<row r="{row}">{}</row>"#, cells.collect::<String>())
    });
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind, target| {
        format!(
            r#"<Relationships><Relationship Id="r1" Type="{KINDS}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    zipped(&[
        ("_rels/.rels", &link("officeDocument", "xl/workbook.xml")),
        (
            "xl/workbook.xml",
            &format!(
                r#"<workbook xmlns:r="{KINDS}"><sheets><sheet name="Stock" sheetId="1" r:id="r1"/></sheets></workbook>"#
            ),
        ),
        ("xl/_rels/workbook.xml.rels", &link("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/worksheets/sheet1.xml",
            &format!("<worksheet><sheetData>{}</sheetData></worksheet>", rows.collect::<String>()),
        ),
    ])
}

fn pdf(pages: &[&str], trailer: &str) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}>>", pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".to_owned(),
    ];
    for words in pages {
        let content = format!("BT /F 9 Tf 9 9 Td ({words}) Tj ET");
        let next = objects.len() + 2;
        objects.push(format!("<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Resources<</Font<</F 3 0 R>>>>/Contents {next} 0 R>>"));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let mut file = "%PDF-1.4\n".to_owned();
    let size = objects.len() + 1;
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!(
        "{file}{table}trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{}\n%%EOF",
        file.len()
    )
    .into()
}

async fn read(w: &World, name: &str, content: impl AsRef<[u8]>) -> String {
    w.put(name, content);
    w.tool("read_document", json!({ "path": name })).await
}

#[tokio::test]
async fn a_table_reads_the_same_however_it_was_saved() {
    let w = World::started().await;
    let expected = "item | price\nKäse, alt | 0.3\nMöhre | 12\n<";
    let rows: [&[&str]; 3] =
        [&["item", "price"], &["Käse, alt", "0.30000000000000004"], &["Möhre", "12"]];
    let titled: Vec<&[&str]> = [&["Stock list"][..], &[]].into_iter().chain(rows).collect();
    let utf16 = "\u{feff}item\tprice\r\nKäse, alt\t0.3\r\nMöhre\t12"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    for (name, content) in [
        ("a.csv", "item,price\n\"Käse, alt\",0.3\nMöhre,12\n".as_bytes().to_vec()),
        (
            "b.CSV",
            "\u{feff}Stock list;;\r\n;;\r\nitem;price;\r\nKäse, alt;0.3;\r\nMöhre;12;\r\n".into(),
        ),
        (
            "c.csv",
            encoding_rs::WINDOWS_1252.encode("sep=|\ritem|price\rKäse, alt|0.3\rMöhre|12").0.into(),
        ),
        ("d.xls", utf16.collect()),
        ("e.xlsx", workbook(&rows, b'A', 1)),
        ("f.xlsx", workbook(&titled, b'C', 4)),
    ] {
        has(&read(&w, name, content).await, &[expected]);
    }
}

#[tokio::test]
async fn word_html_and_pdf_are_read_and_unreadable_files_are_explained() {
    let w = World::started().await;
    let cell = |text| format!("<w:tc><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>");
    let body = format!(
        "<w:p><w:r><w:t>Salt &amp; </w:t></w:r><w:r><w:t>pepper</w:t></w:r></w:p><w:tr>{}{}</w:tr>",
        cell("a"),
        cell("b")
    );
    let word = zipped(&[("word/document.xml", &format!("<w:document>{body}</w:document>"))]);
    let two_pages = pdf(&["First words", "Last words"], "");
    let key = format!("<{}>", "ab".repeat(32));
    let locked = pdf(
        &["x"],
        &format!("/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O{key}/U{key}>>"),
    );
    for (name, content, expected) in [
        ("a.docx", &word[..], "Salt & pepper\na | b"),
        ("a.html", b"<p>One<script>x</script><p>Two", "One\n\nTwo"),
        ("a.pdf", &two_pages, "[page 2]\nLast words"),
        ("cut.pdf", &two_pages[..90], "damaged"),
        ("cut.docx", &word[..60], "damaged"),
        ("scan.pdf", &pdf(&[""], ""), "scanned"),
        ("locked.pdf", &locked, "encrypted"),
    ] {
        has(&read(&w, name, content).await, &[expected]);
    }
    let url = w.site.put("/a", Page::of("application/pdf", &two_pages));
    has(&w.tool("web_fetch", json!({ "url": url })).await, &["First words"]);
}

#[tokio::test]
async fn a_folder_is_indexed_once_and_again_when_it_changes() {
    let w = World::started().await;
    let folder = w.home().join("knowledge");
    std::fs::create_dir(&folder).unwrap();
    let parts: String = (0..3000).map(|number| format!("part{number},{}\n", number * 2)).collect();
    std::fs::write(folder.join("parts.csv"), format!("Spare parts\nname,price\n{parts}")).unwrap();
    std::fs::write(
        folder.join("manual.pdf"),
        pdf(&["Safety", "The warranty lasts seven years"], ""),
    )
    .unwrap();
    std::fs::write(folder.join("bad.pdf"), "no").unwrap();
    let ask = async |question| {
        w.tool_for(MEMBER, "read_document", json!({ "path": "knowledge", "question": question }))
            .await
    };
    has(
        &ask("How long is the warranty?").await,
        &["[knowledge/manual.pdf, page 2]", "seven years", "bad.pdf: it is damaged"],
    );
    let newest = "SELECT CAST(MAX(id) AS TEXT) FROM passages WHERE source LIKE 'doc%'";
    let indexed = w.sql(newest).await;
    has(&ask("part2500").await, &["name | price\npart2", "part2500 | 5000"]);
    assert_eq!(w.sql(newest).await, indexed);
    std::fs::write(folder.join("manual.pdf"), pdf(&["The warranty lasts two years"], "")).unwrap();
    let renewed = ask("warranty").await;
    assert!(renewed.contains("two years") && !renewed.contains("seven"));
}

#[tokio::test]
async fn embeddings_find_what_shares_no_word_with_the_question() {
    let w = World::started_with("embeddings.model = 'small'").await;
    let filler = "Routine upkeep is carried out weekly.\n".repeat(400);
    w.put("manual.txt", format!("{filler}The warranty lasts seven years.\n{filler}"));
    has(
        &w.tool("read_document", json!({ "path": "manual.txt" })).await,
        &["ask again with a question"],
    );
    has(
        &w.tool("read_document", json!({ "path": "manual.txt", "question": "guarantee?" })).await,
        &["seven years"],
    );
}
