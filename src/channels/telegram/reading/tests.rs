use serde_json::json;

use super::*;

fn read(message: Value) -> String {
    Content::deserialize(message).unwrap().read(&mut Found::default())
}

fn rich(block: Value) -> String {
    read(json!({ "rich_message": { "blocks": [block] } }))
}

fn paragraph(text: impl Into<Value>) -> Value {
    json!({ "type": "paragraph", "text": text.into() })
}

fn entity(kind: &str, offset: u64, length: u64, mut fields: Value) -> Value {
    fields["type"] = kind.into();
    fields["offset"] = offset.into();
    fields["length"] = length.into();
    fields
}

fn link(offset: u64, length: u64) -> Value {
    entity("text_link", offset, length, json!({ "url": "https://e.org/" }))
}

#[test]
fn entities_are_spelled_out_where_their_utf16_offsets_say() {
    let bare = |kind, offset, length| entity(kind, offset, length, json!({}));
    let ann = json!({ "user": { "id": 7, "first_name": "Ann", "last_name": "Lee" } });
    for (text, entities, expected) in [
        ("😀 a 😀 b", vec![link(3, 4)], "😀 a 😀 (https://e.org/) b"),
        ("ab", vec![link(1, 1), link(0, 1)], "a (https://e.org/)b (https://e.org/)"),
        ("e.org", vec![link(0, 5)], "e.org"),
        ("😀x", vec![link(0, 1)], "😀 (https://e.org/)x"),
        ("x", vec![link(u64::MAX, u64::MAX), json!(7)], "x (https://e.org/)"),
        ("ask her", vec![entity("text_mention", 4, 3, ann.clone())], "ask her (Ann Lee)"),
        ("at 5 6", vec![bare("strikethrough", 3, 1), bare("bold", 5, 1)], "at ~~5~~ 6"),
        ("ab", vec![bare("code", 0, 1), bare("strikethrough", 0, 2)], "~~`a`b~~"),
        ("a\nb\nc", vec![bare("expandable_blockquote", 0, 3)], "> a\n> b\nc"),
        ("ls", vec![entity("pre", 0, 2, json!({ "language": "sh" }))], "```sh\nls\n```"),
        (
            "Fri",
            vec![entity("date_time", 0, 3, json!({ "unix_time": 86_460 }))],
            "Fri (1970-01-02 00:01 UTC)",
        ),
        ("/ban Ann", vec![entity("text_mention", 5, 3, ann), bare("code", 5, 3)], "/ban Ann"),
        ("/remind 9:00 this", vec![link(13, 4)], "/remind 9:00 this (https://e.org/)"),
    ] {
        assert_eq!(read(json!({ "text": text, "entities": entities })), expected);
    }
}

#[test]
fn every_kind_of_block_is_read() {
    let done = json!({
        "label": "1.", "has_checkbox": true, "is_checked": true,
        "blocks": [paragraph("a"), { "type": "list", "items": [{ "label": "•", "blocks": [paragraph("b")] }] }],
    });
    let caption = json!({ "text": "Dawn", "credit": "Ann" });
    let photo = json!({ "type": "photo", "photo": [{ "file_id": "1" }], "has_spoiler": true });
    let cells = json!([
        [{ "text": "a", "is_header": true, "colspan": 2 }, { "text": "b", "is_header": true }],
        [{ "text": "c|d", "rowspan": 2 }, {}, { "text": "e" }],
        [{ "text": "f" }, { "text": "g" }],
    ]);
    for (block, expected) in [
        (json!({ "type": "heading", "size": 2, "text": "Plan" }), "## Plan"),
        (json!({ "type": "pre", "language": "sh", "text": "ls" }), "```sh\nls\n```"),
        (json!({ "type": "footer", "text": "End" }), "End"),
        (json!({ "type": "divider" }), "---"),
        (json!({ "type": "anchor", "name": "top" }), ""),
        (json!({ "type": "mathematical_expression", "expression": "x^2" }), "$$x^2$$"),
        (json!({ "type": "list", "items": [done] }), "1. [x] a\n  • b"),
        (
            json!({ "type": "blockquote", "blocks": [paragraph("a")], "credit": "Bo" }),
            "> a\n> — Bo",
        ),
        (json!({ "type": "pullquote", "text": "a" }), "> a"),
        (json!({ "type": "details", "summary": "More", "blocks": [paragraph("a")] }), "More\na"),
        (
            json!({ "type": "table", "cells": cells, "caption": "Tides" }),
            "| a |  | b |\n| --- | --- | --- |\n| c\\|d |  | e |\n|  | f | g |\nTides",
        ),
        (
            json!({ "type": "collage", "blocks": [photo], "caption": caption }),
            "[attachment 1: photo.jpg]\nDawn — Ann",
        ),
        (
            json!({ "type": "voice_note", "voice_note": { "file_id": "1" } }),
            "[attachment 1: voice.ogg]",
        ),
        (
            json!({ "type": "map", "zoom": 13, "location": { "latitude": 1.5, "longitude": 2 } }),
            "[location: 1.5, 2]",
        ),
        (
            json!({ "type": "buttons", "buttons": [{ "text": "Go", "url": "https://e.org" }] }),
            "[button: Go (https://e.org)]",
        ),
    ] {
        assert_eq!(rich(block), expected);
    }
}

#[test]
fn every_kind_of_rich_text_is_read() {
    for (text, expected) in [
        (json!(["a ", { "type": "bold", "text": [{ "type": "spoiler", "text": "b" }] }]), "a b"),
        (json!({ "type": "url", "text": "a", "url": "https://e.org" }), "a (https://e.org)"),
        (json!({ "type": "email_address", "text": "a", "email_address": "b@c" }), "a (b@c)"),
        (json!({ "type": "phone_number", "text": "+1", "phone_number": "+1" }), "+1"),
        (json!({ "type": "mention", "text": "@ann", "username": "ann" }), "@ann"),
        (json!({ "type": "hashtag", "text": "#a", "hashtag": "a" }), "#a"),
        (json!({ "type": "custom_emoji", "custom_emoji_id": "1", "alternative_text": "👍" }), "👍"),
        (json!({ "type": "mathematical_expression", "expression": "x" }), "$x$"),
        (json!(["10", { "type": "superscript", "text": "3" }]), "10^(3)"),
        (json!({ "type": "anchor", "name": "top" }), ""),
        (
            json!({ "type": "button", "button": { "text": "Go", "callback_data": "x" } }),
            "[button: Go]",
        ),
    ] {
        assert_eq!(rich(paragraph(text)), expected);
    }
}

#[test]
fn what_has_no_reader_keeps_its_words_and_is_named() {
    assert_eq!(rich(json!({ "type": "callout", "text": "Mind the gap" })), "Mind the gap");
    assert_eq!(rich(paragraph(json!({ "type": "glow", "text": "a" }))), "a");
    for (words, expected) in [
        (
            rich(json!({ "type": "tabs", "tabs": [{ "tab_id": "x", "body": [paragraph("a")] }] })),
            "[content that you cannot read in full (tabs). It has text: a]",
        ),
        (
            rich(json!({ "type": "list", "items": "eggs" })),
            "[content that you cannot read in full (list). It has items: eggs]",
        ),
        (
            rich(paragraph(json!({ "type": "sparkle" }))),
            "[content that you cannot read (sparkle); tell the sender so]",
        ),
        (
            read(json!({ "invoice": { "title": "Tea", "total_amount": 250 } })),
            "[content that you cannot read in full (invoice). It has title: Tea; total_amount: 250]",
        ),
        (
            read(json!({ "caption": "See", "widget": { "file_id": "1" }, "via_bot": { "id": 1 } })),
            "See\n[content that you cannot read (widget); tell the sender so]",
        ),
    ] {
        assert_eq!(words, expected);
    }
    assert_eq!(read(json!({ "text": "hi", "sender_badge": { "title": "Gold" } })), "hi");
}

#[test]
fn what_is_not_text_is_put_into_words() {
    let location = json!({ "latitude": 52.5, "longitude": 13.4 });
    let venue = json!({ "location": location, "title": "Zoo", "address": "Gate 8" });
    let options = json!([
        { "text": "Here", "text_entities": [link(0, 4)], "voter_count": 2 }, { "text": "No" },
    ]);
    let tasks = json!([
        { "id": 1, "text": "Tent", "completed_by_user": { "id": 7, "first_name": "Ann" } },
        { "id": 2, "text": "Map" },
    ]);
    let keyboard = json!({ "inline_keyboard": [[{ "text": "Read", "url": "https://e.org" }]] });
    for (message, expected) in [
        (json!({ "venue": venue, "location": location }), "[location: 52.5, 13.4, Zoo, Gate 8]"),
        (
            json!({ "contact": { "first_name": "Ann", "last_name": "Lee", "phone_number": "+1" } }),
            "[contact: Ann Lee +1]",
        ),
        (json!({ "dice": { "emoji": "🎲", "value": 4 } }), "[dice 🎲: 4]"),
        (json!({ "audio": { "file_id": "1", "performer": "A", "title": "B" } }), "[track: A – B]"),
        (
            json!({ "poll": { "question": "Go?", "options": options, "correct_option_ids": [1] } }),
            "[poll: Go?]\n- Here (https://e.org/) (votes: 2)\n- No (votes: 0, correct)",
        ),
        (
            json!({ "checklist": { "title": "Trip", "tasks": tasks } }),
            "[checklist: Trip]\n- [x] Tent (done by Ann)\n- [ ] Map",
        ),
        (json!({ "text": "a", "reply_markup": keyboard }), "a\n[button: Read (https://e.org)]"),
        (
            json!({ "text": "a", "link_preview_options": { "url": "https://e.org" } }),
            "a\n[link preview: https://e.org]",
        ),
    ] {
        assert_eq!(read(message), expected);
    }
}
