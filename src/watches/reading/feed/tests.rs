use super::*;

fn read(document: &str) -> Option<Vec<(String, String)>> {
    let url = "https://blog.example/feed".parse().unwrap();
    let items = in_xml(document, Some(&url)).unwrap()?;
    Some(items.into_iter().map(|item| (item.title, item.link)).collect())
}

fn rss(title: &str) -> String {
    let items = format!(
        "<item><title>{title}</title><link>/a?x=1&copy=2</link></item><item><title>Old</title></item>"
    );
    format!("<?xml version='1.0'?><rss version='2.0'><channel>{items}</channel></rss>")
}

#[test]
fn a_damaged_title_loses_no_item_and_plain_text_stays_as_written() {
    for (written, title) in [
        ("Salt & pepper", "Salt & pepper"),
        ("1 < 2 and x<y", "1 < 2 and x<y"),
        ("One<br>two", "One two"),
        ("Bell\u{7}\u{0} rings", "Bell rings"),
        ("Caf&eacute;&nbsp;news", "Café news"),
        ("Why Box&lt;str&gt; is small", "Why Box<str> is small"),
        ("Why Vec<T> grows", "Why Vec<T> grows"),
        ("<![CDATA[<b>Bold</b> &amp; brief]]>", "Bold & brief"),
    ] {
        let link = "https://blog.example/a?x=1&copy=2".to_owned();
        let expected = vec![(title.to_owned(), link), ("Old".to_owned(), String::new())];
        assert_eq!(read(&rss(written)), Some(expected), "{written}");
    }
}

#[test]
fn every_version_is_read_with_or_without_junk_before_it() {
    for feed in [
        "<rss version='0.91'><channel><item><title>Wren</title><link>/w</link></item></channel></rss>",
        "<rss><channel/><item><dc:title>Wren</dc:title><guid>https://blog.example/w</guid></item></rss>",
        "<rdf:RDF><channel/><item rdf:about='w'><title>Wren</title><link>/w</link></item></rdf:RDF>",
        "<feed version='0.3'><entry><title mode='escaped'>Wren</title><link href='/w'/></entry></feed>",
        "<a:feed xmlns:a='http://www.w3.org/2005/Atom' xml:base='/x/'><a:entry><a:link rel='self' href='s'/>\
         <a:title type='html'>&lt;i>Wren</a:title><a:link href='../w'/></a:entry></a:feed>",
    ] {
        for junk in
            ["", "\n\n", "<br /><b>Warning</b>: headers already sent<br />\n<?xml version='1.0'?>"]
        {
            let expected = vec![("Wren".to_owned(), "https://blog.example/w".to_owned())];
            assert_eq!(read(&format!("{junk}{feed}")), Some(expected), "{junk}{feed}");
        }
    }
}

#[test]
fn a_feed_that_breaks_off_keeps_only_its_whole_items() {
    let feed = rss("New");
    let cut = |at: &str| feed.split(at).next().unwrap();
    assert_eq!(read(cut("ld</title>")).unwrap().len(), 1);
    assert!(in_xml(cut("ew</title>"), None).unwrap_err().to_string().contains("breaks off"));
}

#[test]
fn a_document_that_only_mentions_a_feed_is_none() {
    for document in [
        "<html><body><pre><rss><item/></rss></pre>",
        "<!-- <rdf:RDF><item/></rdf:RDF> --><p>Hi",
        "Start the file with <feed> and add entries.",
        "<rdf:RDF><Person/></rdf:RDF>",
    ] {
        assert_eq!(read(document), None, "{document}");
    }
}
