use serde_json::json;

use super::*;

#[track_caller]
fn reads(text: &str, mut keys: Value) {
    keys["url"] = "a.org".into();
    let read = new_watch(&format!("a.org {text}")).unwrap();
    assert_eq!(read, serde_json::from_value(keys).unwrap());
}

#[test]
fn clauses_come_in_any_order_and_keep_their_spaces() {
    reads(
        "When below 1.000 € select h1 + .price every 2 hours",
        json!({ "when": "below", "value": "1.000 €", "select": "h1 + .price", "every": "2 hours" }),
    );
}

#[test]
fn a_keyword_is_text_inside_quotes_or_when_it_has_been_used() {
    reads(
        "when lacks “closed until May” name Say my name",
        json!({ "when": "lacks", "value": "closed until May", "name": "Say my name" }),
    );
    reads(
        "when lacks 'sold out' name Best ever game",
        json!({ "when": "lacks", "value": "sold out", "name": "Best ever game" }),
    );
}

#[test]
fn any_key_takes_an_equals_sign_and_quotes() {
    reads(
        "when down Confirm=3 name Status page then='look every day' fix=“a b” every=1h",
        json!({ "when": "down", "confirm": "3", "name": "Status page", "then": "look every day",
            "fix": "a b", "every": "1h" }),
    );
    for written in [r#"{"a": "b c"}"#, r#"'{"a": "b c"}'"#, r#""{\"a\": \"b c\"}""#] {
        reads(&format!("then={written} name N"), json!({ "then": r#"{"a": "b c"}"#, "name": "N" }));
    }
    reads("when=\"below 40\"", json!({ "when": "below", "value": "40" }));
    reads("when=contains value=\"a b\"", json!({ "when": "contains", "value": "a b" }));
}

#[test]
fn the_first_word_of_a_value_is_never_a_key() {
    reads(
        "when contains host=up ignore to=\\d confirm=2",
        json!({ "when": "contains", "value": "host=up", "ignore": "to=\\d", "confirm": "2" }),
    );
    reads("when lacks hosts=1", json!({ "when": "lacks", "value": "hosts=1" }));
}

#[test]
fn a_list_may_have_spaces_and_a_key_in_a_name_is_pointed_out() {
    reads("status=200, 401 name N", json!({ "status": "200, 401", "name": "N" }));
    assert!(doubt_about("Backup grace 3h").unwrap().contains("grace=…"));
    assert!(doubt_about("Plex depends on NAS").unwrap().contains("depends_on=…"));
    assert_eq!(["Status page", "Club status", "Road to Rome"].map(doubt_about), [None, None, None]);
}

#[test]
fn what_is_missing_or_stray_is_named() {
    for (text, named) in [
        ("a.org often", "`often`"),
        ("a.org every", "`every` needs"),
        ("a.org confirm=", "`confirm` needs"),
        ("a.org confirm 3", "confirm=…"),
        ("a.org confrim=3", "did you mean `confirm`"),
        ("a.org name Site confrim=3", "write `confirm=3`"),
        ("a.org then=two words", "then=\"two words\""),
        ("a.org confirm=2 confirm=3", "given twice"),
        ("a.org when below 4 value=5", "given twice"),
        ("a.org ignore ^Updated wen down", "write `when down`"),
        ("a.org when lacks sold out untill friday", "write `until friday`"),
        ("a.org name Kettle evry 10m", "write `every 10m`"),
        ("a.org name Kettle below 40", "write `when below 40`"),
        ("a.org name 27\" screen every 1h", "not closed"),
        ("a.org then=\"two words", "not closed"),
        ("a.org when down status = 401", "status=…"),
        ("a.org name Api headers “A: b”", "would be part of the name"),
        ("dns:a.org type=MX", "?type=MX"),
        ("ping nas.lan", "ping://HOST"),
        ("command df -h", "command=\""),
    ] {
        let error = new_watch(text).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}
