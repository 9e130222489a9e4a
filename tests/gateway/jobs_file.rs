//! `lapwing jobs apply` and `export`.

use crate::{
    http::TOKEN,
    support::{site::*, *},
};

async fn try_to_apply(w: &World, file: impl AsRef<[u8]>, flags: &[&str]) -> (bool, String) {
    std::fs::write(w.root.path().join("jobs.toml"), file).unwrap();
    w.cli(&[&["jobs", "apply", "jobs.toml"], flags].concat()).await
}

async fn apply(w: &World, file: &str, flags: &[&str]) -> String {
    let (is_done, output) = try_to_apply(w, file, flags).await;
    assert!(is_done, "{output}");
    output
}

async fn jobs(w: &World) -> Vec<Value> {
    serde_json::from_str(&w.cli(&["jobs", "list", "--json"]).await.1).unwrap()
}

async fn each(w: &World, key: &str) -> Value {
    jobs(w).await.iter().map(|job| job[key].clone()).collect()
}

fn club(w: &World, keys: &str) -> String {
    format!("[[watch]]\nname = 'Club'\nurl = '{}/club'\nwhen = 'down'\n{keys}\n", w.site.url())
}

const STAND_UP: &str =
    "[[schedule]]\nname = 'Stand-up'\nevery = 'weekday 9:00'\nsay = 'Stand-up'\n";

#[tokio::test]
async fn a_file_applies_with_the_gateway_stopped_and_the_site_down() {
    let mut w = World::new().await;
    w.site.put("/club", Page::status(503));
    let file = club(&w, "every = '1s'") + STAND_UP;
    has(&apply(&w, &file, &["--dry-run"]).await, &["+ Club", "Would add 2"]);
    assert_eq!(each(&w, "id").await, json!([]));
    has(&apply(&w, &file, &[]).await, &["Club. Every second", "Every weekday at 09:00", "Added 2"]);
    has(&apply(&w, &file, &[]).await, &["Added 0, changed 0 and removed 0; 2 unchanged"]);
    assert!(w.site.visits("/club").is_empty());
    w.start().await;
    has(&w.telegram.shows(OWNER, "Club is down").await.text, &["503"]);
    w.site.html("/new", "fine");
    apply(&w, &file.replace("/club", "/new"), &[]).await;
    w.telegram.shows(OWNER, "Club is up").await;
}

#[tokio::test]
async fn a_change_keeps_the_id_and_the_history_and_a_key_left_out_is_cleared() {
    let w = World::started().await;
    w.site.html("/club", "fine");
    apply(&w, &club(&w, "every = '1h'\ntags = ['rack']\nconfirm = 3"), &[]).await;
    let runs = async || w.sql("SELECT state FROM runs WHERE state = 'quiet'").await;
    until("its first check", async || runs().await.pop()).await;
    w.ask(OWNER, "/jobs pause 1").await;
    let output = apply(&w, &club(&w, "every = '2h'\nconfirm = 3"), &[]).await;
    has(&output, &["~ #1 Club", "every: 1h → 2h", "tags: rack → none", "changed 1"]);
    let job = &jobs(&w).await[0];
    assert_eq!(
        (&job["id"], &job["state"], &job["tags"]),
        (&json!(1), &json!("paused"), &Value::Null)
    );
    assert_eq!(runs().await.len(), 1);

    let renamed = club(&w, "id = 1\nstate = 'active'");
    apply(&w, &renamed.replace("'Club'", "'Clubhouse'"), &["--prune"]).await;
    let job = &jobs(&w).await[0];
    assert_eq!(
        [&job["id"], &job["name"], &job["state"]],
        [&json!(1), &json!("Clubhouse"), &json!("active")]
    );
}

#[tokio::test]
async fn pruning_removes_only_what_this_file_made() {
    let w = World::started().await;
    w.ask(OWNER, "/remind in 2h tea").await;
    std::fs::write(w.root.path().join("other.toml"), STAND_UP.replace("Stand-up", "Other"))
        .unwrap();
    assert!(w.cli(&["jobs", "apply", "other.toml"]).await.0);
    let exported = w.cli(&["jobs", "export"]).await.1;
    has(&apply(&w, &(exported + STAND_UP), &[]).await, &["Added 1, changed 0", "2 unchanged"]);
    has(&apply(&w, "", &[]).await, &["#3 Stand-up is no longer in the file; --prune"]);
    has(&apply(&w, "", &["--prune", "--dry-run"]).await, &["- #3 Stand-up"]);
    assert_eq!(each(&w, "id").await, json!([1, 2, 3]));
    apply(&w, "", &["--prune"]).await;
    assert_eq!(each(&w, "name").await, json!(["tea", "Other"]));
}

#[tokio::test]
async fn each_error_names_its_line_and_key_and_nothing_is_changed() {
    let w = World::new().await;
    let watch = "[[watch]]\nurl = 'https://club.example'\n";
    for (entry, parts) in [
        (format!("{watch}selcet = 'p'"), ["line 7", "`selcet`", "`select`"]),
        (format!("{watch}every = 'often'"), ["line 7", "every", "often"]),
        (format!("{watch}when = 'bellow'"), ["line 7", "bellow", "below"]),
        (format!("{watch}select = ['a', 'b']"), ["line 7", "`select`", "one text"]),
        (format!("{watch}depends_on = 'Router'"), ["line 7", "depends_on", "Router"]),
        (format!("{watch}to = 'nowhere'"), ["line 7", "to", "nowhere"]),
        (format!("{watch}name = '${{UNSET}}'"), ["line 7", "UNSET", "not set"]),
        (format!("{watch}name = “Club”"), ["line 7", "curly", "straight"]),
        (format!("{watch}ignore = \"\\d+\""), ["line 7", "backslashes", "single quotes"]),
        (format!("{watch}name\u{a0}= 'Club'"), ["line 7", "no-break space", "plain"]),
        (format!("{watch}url = 'x'"), ["line 7", "`url`", "twice"]),
        (format!("{watch}<<<<<<< HEAD"), ["line 7", "merge conflict", "resolved"]),
        (format!("{watch}file = 'x'"), ["line 7", "`file`", "to the top"]),
        (format!("{watch}[watch.headers]\nevery = '1m'"), ["line 8", "`every`", "above line 7"]),
        ("[[schedule]]\ntags = 'x'".to_owned(), ["line 6", "`tags`", "key of a watch"]),
        ("[[watches]]\nurl = 'x'".to_owned(), ["line 5", "`watches`", "`watch`"]),
        ("[[schedule]]\nsay = 'x'".to_owned(), ["line 5", "every", "say when"]),
        (STAND_UP.to_owned(), ["line 6", "line 1", "name"]),
    ] {
        let (is_done, output) = try_to_apply(&w, format!("{STAND_UP}{entry}"), &[]).await;
        assert!(!is_done, "{entry}");
        has(&output, &parts);
    }
    assert_eq!(each(&w, "id").await, json!([]));
}

#[tokio::test]
async fn a_file_saved_by_notepad_reads_like_any_other() {
    let w = World::new().await;
    let file = "[[schedule]]\nname = 'Café'\nevery = 'day 9:00'\nsay = '''\nCafé\nfor two'''\n";
    apply(&w, file, &[]).await;
    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [windows.as_bytes(), &wide] {
        has(&try_to_apply(&w, saved, &[]).await.1, &["1 unchanged"]);
    }
}

#[tokio::test]
async fn a_relative_time_counts_from_the_first_apply_and_is_not_made_again() {
    let w = World::started().await;
    let file = "[[schedule]]\nat = 'in 1s'\nsay = 'tea'\n[[schedule]]\nat = 'in 2h'\nsay = 'walk'";
    apply(&w, file, &[]).await;
    w.telegram.shows(OWNER, "tea").await;
    let before = each(&w, "next_run").await;
    has(&apply(&w, file, &[]).await, &["Added 0, changed 0"]);
    assert_eq!(each(&w, "next_run").await, before);
}

#[tokio::test]
async fn an_export_has_no_secret_and_a_members_text_reads_none() {
    let mut w = World::started().await;
    w.env.push(("HOUSE", "key-to-the-house".to_owned()));
    w.ask(MEMBER, "/remind in 2h ${HOUSE}").await;
    let url = w.site.html("/club", "fine") + "?page=2&api_key=query-secret";
    let headers = json!({ "Authorization": "Bearer header-secret" });
    let keys =
        json!({ "action": "add", "url": url, "headers": headers, "body": "password=body-secret" });
    has(&w.tool("watch", keys).await, &["Added job 2"]);
    w.ask(OWNER, "/jobs set 2 name=Club").await;
    let exported = w.cli(&["jobs", "export"]).await.1;
    has(&exported, &["$${HOUSE}", "?page=2&api_key=${JOB_2_API_KEY}", "${JOB_2_AUTHORIZATION}"]);
    lacks(&exported, &["-secret"]);
    has(&apply(&w, &exported, &[]).await, &["2 unchanged", "stored value is kept"]);
    assert_eq!(w.cli(&["jobs", "export"]).await.1, exported);

    w.cli(&["jobs", "remove", "all"]).await;
    has(&try_to_apply(&w, &exported, &[]).await.1, &["JOB_2_", "is not set"]);
    let values =
        [("JOB_2_API_KEY", "k"), ("JOB_2_BODY", "b=1"), ("JOB_2_AUTHORIZATION", "Bearer anew")];
    w.env.extend(values.map(|(name, value)| (name, value.to_owned())));
    let visits = w.site.visits("/club").len();
    lacks(&apply(&w, &exported, &[]).await, &["key-to-the-house", "anew"]);
    let reminder = &jobs(&w).await[0];
    assert_eq!([&reminder["say"], &reminder["maker"]], ["⏰ ${HOUSE}", "telegram:2002"]);
    let visit = until("a check", async || w.site.visits("/club").get(visits).cloned()).await;
    assert_eq!(visit["authorization"], "Bearer anew");
}

#[tokio::test]
async fn every_kind_of_job_comes_back_from_an_export_as_it_was() {
    let file = r#"
        [[watch]]
        name = "Router"
        url = "ping://router.example"
        every = "weekday 9:00"
        until = "2099-01-01"
        timezone = "Asia/Tokyo"
        repeat = "1h"
        [[watch]]
        url = "https://club.example/api"
        method = "PUT"
        depends_on = "Router"
        body = '{"a": 1}'
        status = "200-299,401"
        expect = "fine"
        timeout = "1500ms"
        when = "down"
        urgent = false
        state = "paused"
        [[watch]]
        url = "https://shop.example"
        select = ".price"
        remove = ".old"
        ignore = '/^updated/i'
        extract = '(\d+)'
        when = "drops"
        value = "10%"
        then = "is it a bargain?"
        tags = ["home", "shop"]
        [[watch]]
        url = "push"
        every = "1d"
        when = "down"
        grace = "10m"
        [[watch]]
        url = "push"
        name = "Hook"
        say = "{$.title}"
        [[watch]]
        command = "echo $${HOME}"
        when = "above 1.5"
        fix = "true"
        [[watch]]
        url = "dns://192.0.2.1:53/club.example?type=MX"
        [[watch]]
        search = "lapwing nests"
        [[schedule]]
        cron = "5 4 * * 1"
        task = "two\nlines"
        [[schedule]]
        every = "2 weeks"
        at = "2098-03-04 10:00"
        say = "bins"
        [[schedule]]
        every = "last friday of the month 17:00"
        say = "pay"
    "#;
    let (mut first, mut second) = (World::new().await, World::new().await);
    for w in [&mut first, &mut second] {
        w.set(&format!("http = {{ listen = '{}', token = '{TOKEN}' }}", free_address()));
    }
    has(&apply(&first, file, &[]).await, &["Added 11"]);
    let exported = first.cli(&["jobs", "export"]).await.1;
    has(&apply(&first, &exported, &[]).await, &["11 unchanged"]);
    apply(&second, &exported, &[]).await;
    assert_eq!(second.cli(&["jobs", "export"]).await.1, exported);
    for key in ["next_run", "state"] {
        assert_eq!(jobs(&first).await[9][key], jobs(&second).await[9][key]);
    }
}

#[tokio::test]
async fn watches_with_the_usual_interval_are_unchanged_the_second_time() {
    let w = World::new().await;
    let watch = |number| format!("[[watch]]\nurl = 'https://club.example/{number}'\n");
    let file: String = (0..100).map(watch).collect();
    apply(&w, &file, &[]).await;
    has(&apply(&w, &file, &[]).await, &["changed 0 and removed 0; 100 unchanged"]);
}

#[tokio::test]
async fn an_export_saved_over_a_file_from_elsewhere_changes_nothing() {
    let w = World::new().await;
    let watch = |id, name| {
        format!("[[watch]]\nid = {id}\nname = '{name}'\nurl = 'ping://{name}.example'\n")
    };
    let file = watch(2, "a") + &watch(3, "b") + "depends_on = 'a'\n" + &watch(4, "c");
    apply(&w, &file, &[]).await;
    assert_eq!(each(&w, "name").await, json!(["a", "b", "c"]));
    let exported = w.cli(&["jobs", "export"]).await.1;
    has(&apply(&w, &exported, &["--prune"]).await, &["removed 0; 3 unchanged"]);
    has(&apply(&w, &watch(1, "a"), &["--prune"]).await, &["- #2 b", "- #3 c", "1 unchanged"]);
}

#[tokio::test]
async fn a_file_that_is_moved_or_named_keeps_its_jobs_and_a_rival_is_named() {
    let w = World::new().await;
    let path = |name| w.root.path().join(name);
    let others = STAND_UP.replace("Stand-up", "Lunch") + &STAND_UP.replace("Stand-up", "Tea");
    std::fs::write(path("old.toml"), club(&w, "") + STAND_UP + &others).unwrap();
    assert!(w.cli(&["jobs", "apply", "old.toml"]).await.0);
    std::fs::remove_file(path("old.toml")).unwrap();
    let moved = club(&w, "").replace("/club", "/new") + &others;
    has(&apply(&w, &moved, &["--prune"]).await, &["old.toml", "~ #1 Club", "- #2 Stand-up"]);
    has(&apply(&w, &format!("file = 'home'\n{others}"), &["--prune"]).await, &["- #1 Club"]);

    std::fs::write(path("rival.toml"), others.replace("9:00", "8:00")).unwrap();
    let output = w.cli(&["jobs", "apply", "rival.toml"]).await.1;
    has(&output, &["#3 was there already", "#3 is also in the file named home"]);
}

#[tokio::test]
async fn a_new_token_loses_no_news_and_is_not_printed() {
    let w = World::started().await;
    let url = w.site.html("/news", "one");
    let file =
        |token| format!("[[watch]]\nname = 'News'\nurl = '{url}'\nheaders = ['X-Key: {token}']");
    apply(&w, &file("first-key"), &[]).await;
    until("its first check", async || {
        (each(&w, "standing").await[0]["seen"] == "one").then_some(())
    })
    .await;
    w.site.html("/news", "two");
    let output = apply(&w, &file("second-key"), &[]).await;
    has(&output, &["headers: a new secret"]);
    lacks(&output, &["-key", "first one"]);
    w.cli(&["jobs", "run", "1"]).await;
    w.telegram.shows(OWNER, "two").await;
    let output = apply(&w, &file("second-key").replace("/news", "/news?token=t0k"), &[]).await;
    has(&output, &["?token=[secret]", "its next check is a first one"]);
}
