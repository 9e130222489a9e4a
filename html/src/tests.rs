use dom_query::NodeData;
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::*;

/// Between them, these lead into every state of the tokenizer and the builder.
const PIECES: &str = "<|</|>|/>|/|=|\"|'|`| |\n|\r|\r\n|\t|\x0c|-|--|!|]|a|B|é|語|🐦|;|#|x|7|\
    &|&amp;|&amp|&not|&notit;|&#65;|&#x1F426;|&#0;|&#150;|&#xD800;|&#13;|&#10;|&nbsp;|&NotEqualTilde;|\
    <?xml |?|<!--|-->|--!>|<!|<![CDATA[|]]>|<!doctype html>|<!DOCTYPE|html| PUBLIC | SYSTEM |\
    \"-//W3C//DTD HTML 4.01 Transitional//EN\"| class=a| CLASS='b'| href=\"?a&copy=1\"| hidden|\
    <a|<p>|</p>|<b>|</b>|<a href=x>|</a>|<div>|</div>|<li>|<br>|</br>|<h1>|<pre>|<listing>|<button>|\
    <html lang=en>|<head>|</head>|<body id=b>|</body>|</html>|<meta charset=koi8-r>|<frameset>|\
    <table>|</table>|<tr>|<td>|<caption>|<col>|<select>|<option>|<input type=hidden>|<form>|\
    <script>|</script>|</script|<script|</SCRIPT >|<style>|</style>|<title>|</title>|</title|\
    <textarea>|</textarea>|<noscript>|</noscript>|<iframe>|</iframe>|<xmp>|</xmp>|<plaintext>|\
    <template>|</template>|<svg>|</svg>|<foreignObject>|<path viewbox=1 xlink:href=y/>|<math>|<mi>";

/// Each node with its place, since unlike trees can be written as the same HTML.
fn outline(page: &Document) -> Vec<String> {
    let root = page.root();
    let nodes = root.descendants_it().map(|node| {
        let own = node.query(|it| match &it.data {
            NodeData::Element(it) => format!("{:?} {:?}", it.name, it.attrs.len()),
            NodeData::Doctype { public_id, system_id, .. } => format!("{public_id} {system_id}"),
            _ => String::new(),
        });
        format!("{} {own:?}", node.ancestors_it(None).count())
    });
    nodes.chain([page.html().to_string(), format!("{:?}", page.quirks_mode.get())]).collect()
}

proptest! {
    #![proptest_config(Config {
        cases: 5000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn any_page_gets_the_tree_that_html5ever_builds_alone(
        pieces in prop::collection::vec(select(PIECES.split('|').collect::<Vec<_>>()), 0..40),
    ) {
        let html = pieces.concat();
        prop_assert!(quickly(&html).is_some() || html.replace("<?xml ", "").contains("<?"));
        prop_assert_eq!(outline(&parse(&html)), outline(&Document::from(&*html)), "{:?}", html);
    }
}

#[test]
fn so_does_a_page_that_the_tokenizers_disagree_about() {
    for html in ["a\0<b c=\0>", "\u{feff}<!doctype html>a", "<p>a<?php  echo 1 ?>b", "a<?b c"] {
        assert_eq!(outline(&parse(html)), outline(&Document::from(html)), "{html:?}");
    }
}
