use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::*;

fn markup(source: &str, dialect: Dialect) -> String {
    let all: Vec<String> =
        pieces(source, Format::Markdown, dialect).into_iter().map(|p| p.markup).collect();
    all.join("✂")
}

#[test]
fn telegram_gets_html_in_which_text_stays_text() {
    for (source, html) in [
        ("**From:** Ann <a@example.com>", "<b>From:</b> Ann a@example.com"),
        ("Vec<u8> & my_var_name, 2 * 3", "Vec&lt;u8&gt; &amp; my_var_name, 2 * 3"),
        ("# Title\n*a* ~~b~~ `c<d`", "<b>Title</b>\n\n<i>a</i> <s>b</s> <code>c&lt;d</code>"),
        ("[a](https://e.org/?a=1&b=2)", "<a href=\"https://e.org/?a=1&amp;b=2\">a</a>"),
        ("[dashboard](http://localhost:8787)", "dashboard (http://localhost:8787)"),
        ("<http://nas:5000> [a](http://[::1]/)", "http://nas:5000 a (http://[::1]/)"),
        ("[Ann](tg://user?id=7)", "Ann (tg://user?id=7)"),
        ("- a\n  - b\n- c\n\n3. d", "• a\n  • b\n• c\n\n3. d"),
        ("> a\n>\n> > b", "<blockquote>a\n\nb</blockquote>"),
        ("```rust\n  a<b\n```", "<pre><code class=\"language-rust\">  a&lt;b</code></pre>"),
        ("|a|bb|\n|-|-|\n|日本|c|", "<pre><code>a    | bb\n-----+---\n日本 | c</code></pre>"),
    ] {
        assert_eq!(markup(source, Dialect::Telegram), html);
    }
}

#[test]
fn discord_gets_its_own_markdown() {
    for (source, expected) in [
        ("__bold__ _it_ my_var_name 2 * 3", "**bold** *it* my_var_name 2 \\* 3"),
        ("> a\n> b", "> a\n> b"),
        ("[a](https://e.org/x_(y))", "[a](https://e.org/x_(y%29)"),
        ("<https://e.org/_a_>", "https://e.org/_a_"),
        ("``a`b``", "`` a`b ``"),
        ("|a|b|\n|-|-|\n|1|2|", "```\na | b\n--+--\n1 | 2\n```"),
    ] {
        assert_eq!(markup(source, Dialect::Discord), expected);
    }
    let literal = &pieces("# *a* ||b|| [c](d)", Format::Plain, Dialect::Discord)[0];
    assert_eq!(literal.markup, "\\# \\*a\\* \\|\\|b\\|\\| [c\\](d)");
}

#[test]
fn limits_count_what_the_platform_counts() {
    let lengths = |text: &str, dialect| -> Vec<usize> {
        pieces(text, Format::Markdown, dialect)
            .iter()
            .map(|piece| piece.plain.chars().count())
            .collect()
    };
    assert_eq!(lengths(&"😀".repeat(3000), Dialect::Telegram), [2048, 952]);
    assert_eq!(lengths(&".".repeat(4000), Dialect::Telegram), [4000]);
    assert_eq!(lengths(&"a".repeat(2001), Dialect::Discord), [2000, 1]);
}

#[test]
fn cuts_prefer_paragraphs_and_reopen_code() {
    let first = "one two\n".repeat(150);
    let second = "three four ".repeat(100);
    let parts = pieces(&format!("{first}\n{second}"), Format::Markdown, Dialect::Discord);
    assert_eq!([&parts[0].plain, &parts[1].plain], [first.trim(), second.trim()]);

    let code = format!("```rust\n{}```", "    let a = 1;\n".repeat(300));
    for piece in pieces(&code, Format::Markdown, Dialect::Discord) {
        assert!(piece.markup.starts_with("```rust\n    let") && piece.markup.ends_with(";\n```"));
    }
}

/// What Telegram shows for `html`, after checking that its tags are known and balanced.
fn shown_by_telegram(html: &str) -> String {
    let mut text = String::new();
    let mut open = Vec::new();
    let mut parts = html.split('<');
    text += parts.next().unwrap();
    for part in parts {
        let (tag, after) = part.split_once('>').unwrap();
        match tag.strip_prefix('/') {
            Some(name) => assert_eq!(open.pop(), Some(name)),
            None => open.push(tag.split(' ').next().unwrap()),
        }
        let known = ["b", "i", "s", "a", "code", "pre", "blockquote"];
        assert!(open.iter().all(|name| known.contains(name)), "{open:?}");
        text += after;
    }
    assert!(open.is_empty());
    html_escape::decode_html_entities(&text).into_owned()
}

/// Markup in any order, around runs of `ж`, which no Markdown rule can consume.
fn documents() -> impl Strategy<Value = String> {
    let markup = [
        "**",
        "*",
        "_",
        "`",
        "~~",
        "\n",
        "\n\n",
        "\n```\n",
        "\n> ",
        "\n- ",
        "\n1. ",
        "\n# ",
        "<",
        ">",
        "&",
        "<b>",
        "[",
        "](https://e.org/a)",
        "\\",
        " ",
        "😀",
        "||",
        "    ",
    ];
    let part = prop_oneof![
        4 => prop::sample::select(markup.to_vec()).prop_map(str::to_owned),
        1 => (1..700usize).prop_map(|count| "ж".repeat(count)),
    ];
    prop::collection::vec(part, 0..120).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(Config {
        cases: 60, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn any_text_gives_valid_pieces_and_loses_nothing(source in documents(), markdown: bool) {
        for dialect in [Dialect::Telegram, Dialect::Discord] {
            let parts = pieces(&source, if markdown { Format::Markdown } else { Format::Plain }, dialect);
            let kept: usize = parts.iter().map(|piece| piece.markup.matches('ж').count()).sum();
            prop_assert_eq!(kept, source.matches('ж').count());
            for piece in parts {
                prop_assert!(!piece.plain.trim().is_empty());
                if dialect == Dialect::Telegram {
                    prop_assert_eq!(&shown_by_telegram(&piece.markup), &piece.plain);
                    prop_assert!(piece.plain.encode_utf16().count() <= 4096);
                } else {
                    prop_assert!(piece.markup.chars().count() <= 2000);
                    prop_assert!(piece.markup.matches("```").count() % 2 == 0, "{}", piece.markup);
                }
            }
        }
    }
}
