//! The shell's state, files as people save them, the web tools, and self-diagnosis.

use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1252};

use crate::support::{site::Page, *};

#[tokio::test]
async fn the_shell_keeps_its_state_for_each_conversation_and_across_restarts() {
    let mut w = World::started().await;
    let show = json!({ "command": "echo \"[$COLOUR] in ${PWD##*/} $#\"" });
    w.tool("exec", json!({ "command": "mkdir sub; cd sub; export COLOUR='te\"al'; exit 3" })).await;
    w.tool("exec", json!({ "command": "echo 'unclosed" })).await;
    w.settle().await;
    w.restart().await;
    assert_eq!(
        w.tool("exec", show.clone()).await,
        "[te\"al] in sub 0\n[exit code 0]\n[The shell is now in sub]"
    );
    w.model.on("look around", [calls("exec", show)]);
    w.tool("spawn", json!({ "task": "look around", "announce": false })).await;
    has(&w.model.asked("look around", 1).await.results()[0], &["[] in workspace"]);
    has(
        &w.tool("exec", json!({ "command": "echo [$COLOUR]; pwd", "restart": true })).await,
        &["[]", "/workspace\n"],
    );
}

#[tokio::test]
async fn text_reads_the_same_however_it_was_saved_and_an_edit_touches_nothing_else() {
    let w = World::started().await;
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<u8>>();
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let latin = "Grüße aus Köln, für Müller";
    let ways: [(&str, Save); 8] = [
        (latin, &|text| text.replace('\n', "\r").into()),
        (latin, &|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
        (latin, &|text| text.replacen('\n', "\r\n", 2).into()),
        (latin, &|text| utf16(&format!("\u{feff}{text}"))),
        (latin, &utf16),
        (latin, &|text| WINDOWS_1252.encode(text).0.into()),
        ("服务器配置文件，请勿随意修改。", &|text| GBK.encode(text).0.into()),
        ("これは設定ファイルです。変更しないでください。", &|text| {
            SHIFT_JIS.encode(text).0.into()
        }),
    ];
    for (words, save) in ways {
        w.put("f", save(&format!("{words}\nport = 80\nhost\n{words}\n")));
        let edit = json!({ "path": "f", "old_text": "80\nhost\n", "new_text": "443\nhost\n" });
        let results = w
            .turn(OWNER, [calls("edit_file", edit).and_calls("read_file", json!({ "path": "f" }))])
            .await
            .results();
        assert_eq!(results[1], format!("1\t{words}\n2\tport = 443\n3\thost\n4\t{words}\n"));
        assert_eq!(
            std::fs::read(w.workspace().join("f")).unwrap(),
            save(&format!("{words}\nport = 443\nhost\n{words}\n"))
        );
    }
    let edit = |old, new| json!({ "path": "f", "old_text": old, "new_text": new });
    let [missed, unfit] =
        w.tools("edit_file", [edit("port  =  443", "x"), edit("host", "🙂")]).await;
    has(&missed, &["nearest text is:\n2\tport = 443"]);
    has(&unfit, &["Shift_JIS, which cannot hold"]);
}

#[tokio::test]
async fn a_huge_file_is_paged_and_files_are_found_by_name_and_content() {
    let w = World::started().await;
    w.put("logs/huge.log", "entry one\n".repeat(10_000));
    std::fs::File::options()
        .write(true)
        .open(w.workspace().join("logs/huge.log"))
        .unwrap()
        .set_len(4 << 30)
        .unwrap();
    w.put("src/a.rs", "one\r\nTwo\r\nthree\r\n");
    w.put("build/a.rs", "two");
    w.put(".gitignore", "build/");
    has(
        &w.tool("read_file", json!({ "path": "logs/huge.log", "offset": 9000, "limit": 2 })).await,
        &["9001\tentry one", "offset 9002"],
    );
    assert_eq!(w.tool("glob", json!({ "pattern": "*.rs" })).await, "src/a.rs");
    let grep =
        json!({ "pattern": "^two$", "ignore_case": "true", "context": 1, "glob": "**/*.rs" });
    assert_eq!(w.tool("grep", grep).await, "src/a.rs-1- one\nsrc/a.rs:2: Two\nsrc/a.rs-3- three");
    has(&w.tool("grep", json!({ "pattern": "entry", "path": "logs" })).await, &["limit of 200"]);
}

#[tokio::test]
async fn groups_are_offered_once_loaded_and_pictures_reach_the_model() {
    let w = World::started().await;
    let url = w.site.put("/p.png", Page::of("image/png", picture(4, 4)));
    w.put("not.png", "text");
    w.model.on("pictures that the tool read", [says("A black square")]);
    w.model.on(
        "look",
        [calls("read_image", json!({ "path": url }))
            .and_calls("read_image", json!({ "path": "not.png" }))],
    );
    w.ask(OWNER, "look").await;
    let seen = w.model.seen().pop().unwrap();
    has(&seen.text(), &["data:image/png", "not a JPEG"]);
    assert!(!seen.tools().contains(&"glob"));
    has(&w.tool("load_tools", json!({ "group": "nope" })).await, &["files (glob, grep"]);
    w.tool("load_tools", json!({ "group": "files" })).await;
    assert!(w.turn(OWNER, []).await.tools().contains(&"glob"));
}

#[tokio::test]
async fn search_filters_become_operators_and_a_page_is_cached_only_for_its_turn() {
    let w = World::started().await;
    let search = json!({
        "query": "bird", "sites": ["https://a.org/", "c.org"], "exclude_sites": "b.org", "exclude_terms": ["toy"],
        "exact_phrases": ["red \"kite"], "exclude_phrases": ["for sale"], "after": "2026-01-31", "before": "2026-03-01",
    });
    w.tool("web_search", search).await;
    let sent = w.site.state().searches[0].clone();
    assert_eq!(
        sent["q"],
        "bird \"red kite\" -\"for sale\" -toy -site:b.org site:a.org OR site:c.org"
    );
    assert_eq!(sent["freshness"], "2026-01-31to2026-03-01");
    let url = w.site.put("/long", Page::of("text/plain", "x".repeat(20_000) + "THE END"));
    for turns in 1..=2 {
        let pages = [
            calls("web_fetch", json!({ "url": url })),
            calls("web_fetch", json!({ "url": url, "offset": 14_000 })),
        ];
        has(&w.turn(OWNER, pages).await.results()[1], &["THE END"]);
        assert_eq!(w.site.visits("/long").len(), turns);
    }
}

#[tokio::test]
async fn http_request_sends_anything_and_saves_what_is_not_text() {
    let w = World::started().await;
    let url = w.site.put("/api", Page::of("application/octet-stream", [0; 3000]));
    let put =
        json!({ "url": url, "method": "put", "headers": { "X-Count": 3 }, "body": { "a": 1 } });
    has(&w.tool("http_request", put).await, &["HTTP 200", "Saved 3000 bytes to downloads/"]);
    assert_eq!(w.site.state().bodies, [("PUT".to_owned(), br#"{"a":1}"#.to_vec())]);
    assert_eq!(w.site.visits("/api")[0]["x-count"], "3");
    w.put("kept", "old");
    has(
        &w.tool("http_request", json!({ "url": w.site.url(), "save_to": "kept" })).await,
        &["HTTP 404"],
    );
    assert_eq!(w.file("kept"), "old");
    has(&w.tool_for(MEMBER, "http_request", json!({ "url": url })).await, &["only an owner"]);
}

#[tokio::test]
async fn failures_can_be_looked_up_and_a_broken_reload_keeps_the_old_settings() {
    let mut w = World::started().await;
    w.tool("read_file", json!({ "path": "ledger.txt" })).await;
    let [list, one] = w.tools("tool_failures", [json!({}), json!({ "id": 1 })]).await;
    has(&list, &["#1", "read_file: Error: ledger.txt does not exist"]);
    has(&one, &[r#"Arguments: {"path":"ledger.txt"}"#]);
    has(
        &w.tool("describe_tool", json!({ "name": "grep" })).await,
        &["built in, group files", "ignore_case"],
    );
    w.set("model.name = 'newer'");
    w.save_config();
    has(&w.tool("reload", json!({})).await, &["Reloaded"]);
    w.set("telegram.onwers = []");
    w.save_config();
    has(&w.ask(OWNER, "/reload").await, &["the old settings stay", "onwers"]);
    assert_eq!(w.turn(OWNER, []).await.body["model"], "newer");
}
