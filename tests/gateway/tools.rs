//! The file, shell and web tools.

mod tls;

use crate::support::{site::Page, *};

#[tokio::test]
async fn files_are_written_edited_read_and_listed() {
    let w = World::started().await;
    w.tool("write_file", json!({ "path": "notes/a.txt", "content": "port = 1\nhost\nhost\n" }))
        .await;
    let edit = |old: &str| json!({ "path": "~/notes/a.txt", "old_text": old, "new_text": "2" });
    let [once, twice, never] = w.tools("edit_file", [edit("1"), edit("host"), edit("zebra")]).await;
    has(&once, &["Replaced 1"]);
    has(&twice, &["matches 2 times"]);
    has(&never, &["matches 0 times"]);
    assert_eq!(w.file("notes/a.txt"), "port = 2\nhost\nhost\n");
    let page = w.tool("read_file", json!({ "path": "/workspace/notes/a.txt", "limit": "1" })).await;
    assert_eq!(page, "1\tport = 2\n[More follows: read on with offset 2]");
    assert_eq!(w.tool("list_dir", json!({ "depth": 2 })).await, "notes/\nnotes/a.txt (19 bytes)");
}

#[tokio::test]
async fn no_path_leads_out_of_the_workspace() {
    let w = World::started().await;
    let outside = w.root.path().join("private");
    std::fs::write(&outside, "recipe").unwrap();
    std::os::unix::fs::symlink(w.root.path(), w.workspace().join("folder")).unwrap();
    std::os::unix::fs::symlink("../../private", w.workspace().join("file")).unwrap();
    let paths =
        ["../../private", outside.to_str().unwrap(), "folder/private", "file", "~/../../private"];
    let arguments =
        paths.map(|path| json!({ "path": path, "content": "x", "old_text": "r", "new_text": "x" }));
    for tool in ["read_file", "write_file", "edit_file", "list_dir"] {
        for result in w.tools(tool, arguments.clone()).await {
            has(&result, &["outside the workspace"]);
        }
    }
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "recipe");
}

#[tokio::test]
async fn a_pipe_hangs_no_tool() {
    let w = World::started().await;
    w.tool("exec", json!({ "command": "mkfifo pipe" })).await;
    for tool in ["read_file", "write_file", "edit_file"] {
        let arguments = json!({ "path": "pipe", "content": "x", "old_text": "a", "new_text": "b" });
        has(&w.tool(tool, arguments).await, &["not a regular file"]);
    }
}

#[tokio::test]
async fn exec_reports_both_streams_and_the_status_from_a_bare_environment() {
    let mut w = World::new().await;
    w.env.push(("DUMMY_KEY", "visible".into()));
    w.put(".bash_profile", "export DUMMY_KEY=profile");
    w.start().await;
    let command = "echo out$DUMMY_KEY; echo err >&2; echo made > made; exit 93";
    assert_eq!(
        w.tool("exec", json!({ "command": command })).await,
        "out\n[stderr]\nerr\n[exit code 93]"
    );
    assert_eq!(w.file("made"), "made\n");
}

#[tokio::test]
async fn no_command_hangs_a_chat() {
    let w = World::started().await;
    let [background, input, syntax, slow] = w
        .tools(
            "exec",
            [
                json!({ "command": "sleep 600 & echo ok" }),
                json!({ "command": "cat; echo ok" }),
                json!({ "command": "echo 'unclosed" }),
                json!({ "command": "echo early; sleep 600 & wait", "timeout": 2 }),
            ],
        )
        .await;
    has(&background, &["ok\n[exit code 0]\n[What it left running was killed."]);
    assert_eq!(input, "ok\n[exit code 0]");
    has(&syntax, &["[exit code 2]"]);
    has(&slow, &["early", "timed out after 2 s"]);
}

#[tokio::test]
async fn a_long_result_keeps_its_ends_and_is_saved() {
    let w = World::started().await;
    let [saved, huge] = w
        .tools("exec", [json!({ "command": "seq 20000" }), json!({ "command": "seq 5000000" })])
        .await;
    has(&saved, &["1\n2\n", "characters cut", "20000\n[exit code 0]", ".results/"]);
    let path = saved.rsplit(' ').next().unwrap().trim_end_matches(']');
    assert_eq!(w.file(path).lines().count(), 20_001);
    has(&huge, &["1\n2\n", "5000000"]);
    assert!(huge.chars().count() <= 16_000);
}

pub fn article(sentence: &str) -> String {
    let filler = "<p>Lapwings nest on open ground, in short grass or on ploughed fields, where they \
        can see a fox or a crow coming from a long way off, and they defend it noisily.</p>";
    format!(
        "<html><head><title>Field notes</title><script>track()</script></head><body>\
         <nav class=menu><a href=/>Subscribe now</a></nav><article>{0}<p>{sentence}</p>{0}</article>",
        filler.repeat(3)
    )
}

#[tokio::test]
async fn web_fetch_gives_the_article_and_leaves_data_as_it_is() {
    let w = World::started().await;
    let page =
        w.site.html("/notes/today", &article("Four eggs (2.5 cm). See <a href=map>the map</a>."));
    let urls = [
        w.site.put("/old", Page::redirect("/notes/today")),
        w.site.put("/api", Page::of("application/json", r#"{"a": "<b>_c_</b>"}"#)),
        w.site.put("/logo", Page::of("image/png", b"\x89PNG\0\0")),
        w.site.put("/loop", Page::redirect("/loop")),
        w.site.put("/big", Page::of("text/plain", "x".repeat(11 << 20))),
        format!("{}/gone", w.site.url()),
    ];
    let [html, data, binary, looping, big, gone] =
        w.tools("web_fetch", urls.map(|url| json!({ "url": url }))).await;
    let link = format!("[the map]({}/notes/map)", w.site.url());
    has(&html, &[&page, "# Field notes", "Four eggs (2.5 cm).", &link]);
    lacks(&html, &["Subscribe", "track()", "<p>"]);
    has(&data, &[r#"{"a": "<b>_c_</b>"}"#]);
    has(&binary, &["not text", "image/png"]);
    has(&looping, &["more than 20 times"]);
    has(&big, &["limit of 10 MB"]);
    has(&gone, &["404"]);
}

#[tokio::test]
async fn a_page_that_overflows_the_parser_leaves_the_gateway_running() {
    let w = World::started().await;
    let url = w.site.html("/deep", &article(&"<b>".repeat(200_000)));
    has(&w.tool("web_fetch", json!({ "url": url })).await, &["Error: cannot read"]);
}

#[tokio::test]
async fn a_private_address_is_refused_before_any_connection() {
    let w = World::started().await;
    let denied = site::Site::start().await;
    let url = denied.html("/admin", "private");
    let urls =
        [w.site.put("/hop", Page::redirect(&url)), url.replace("127.0.0.1", "localhost"), url];
    for result in w.tools("web_fetch", urls.map(|url| json!({ "url": url }))).await {
        has(&result, &["private address"]);
    }
    assert!(denied.visits("/admin").is_empty());
}

#[tokio::test]
async fn web_search_cleans_results_and_waits_out_a_rate_limit() {
    let w = World::started().await;
    has(&w.tool("web_search", json!({ "query": "nothing" })).await, &["No results"]);
    w.site.state().hits = vec![json!({
        "title": "Lapwing", "url": "https://example.org/l", "page_age": "2026-04-12T14:22:41",
        "description": "A <strong>crested</strong> plover &amp; wader",
    })];
    w.site.state().search_faults.push_back((429, "RATE_LIMITED"));
    let found = w.tool("web_search", json!({ "query": "a & b", "count": 50 })).await;
    has(&found, &["Lapwing (2026-04-12)\nhttps://example.org/l\nA crested plover & wader"]);
    assert_eq!(w.site.state().searches[2]["q"], "a & b");

    w.site.state().search_faults.push_back((429, "QUOTA_LIMITED"));
    has(&w.tool("web_search", json!({ "query": "a" })).await, &["quota is used up"]);
}

#[tokio::test]
async fn a_search_is_for_the_configured_country_and_language() {
    let mut w = World::started_with("search = { country = 'jp', language = 'JA' }").await;
    has(&w.tool("web_search", json!({ "query": "a" })).await, &["No results"]);
    let search = w.site.state().searches.remove(0);
    assert_eq!([&search["country"], &search["search_lang"]], ["JP", "jp"]);
    w.kill().await;
    w.set("search.country = 'UK'");
    has(&w.cli(&["run"]).await.1, &["search.country", "no `UK`", "GB"]);
    w.set("search = { country = 'GB', language = 'english' }");
    has(&w.cli(&["run"]).await.1, &["search.language", "no `english`", "en-gb"]);
}

#[tokio::test]
async fn a_redirect_changes_the_method_only_as_in_a_browser_and_is_reported() {
    let w = World::started().await;
    let target = w.site.put("/new", Page::status(200));
    for (status, method, expected) in [
        (301, "DELETE", "DELETE"),
        (302, "PUT", "PUT"),
        (302, "POST", "GET"),
        (303, "PATCH", "GET"),
        (307, "POST", "POST"),
    ] {
        let url = w.site.put("/old", Page::status(status).header("location", "/new"));
        let arguments = json!({ "url": url, "method": method, "body": "{}" });
        let result = w.tool("http_request", arguments).await;
        has(&result, &[&format!("Redirected ({status}"), &format!("to {expected} {target}")]);
        assert_eq!(w.site.state().requests.pop().unwrap(), format!("{expected} /new"));
        let bodies = std::mem::take(&mut w.site.state().bodies);
        assert_eq!(bodies.len(), if expected == "GET" { 1 } else { 2 });
    }
}
