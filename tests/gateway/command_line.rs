//! The first run, and the terminal chat.

use std::process::Stdio;

use tokio::io::AsyncWriteExt;

use crate::support::*;

#[tokio::test]
async fn with_no_config_it_says_how_to_add_a_model_and_reminders_work() {
    let mut w = World::new().await;
    w.config.clear();
    std::fs::remove_dir_all(w.home()).unwrap();
    let (answered, output) = w.cli(&["chat", "-m", "hi"]).await;
    assert!(!answered && output.lines().count() == 2, "{output}");
    has(&output, &["OPENAI_API_KEY", "/remind"]);

    assert!(w.cli(&["chat", "-m", "/remind in 1h tea"]).await.0);
    has(&w.cli(&["jobs"]).await.1, &["#1 On ", ": tea – next"]);
}

#[tokio::test]
async fn the_environment_alone_connects_a_model() {
    let mut w = World::new().await;
    w.config.clear();
    w.env = vec![
        ("OPENAI_BASE_URL", format!("{}/v1", w.model.url())),
        ("OPENAI_API_KEY", model::KEY.into()),
    ];
    assert_eq!(w.cli(&["chat", "-m", "hi"]).await, (true, "echo hi\n".to_owned()));
    assert_eq!(w.cli(&["chat", "-m", "again"]).await, (true, "echo again\n".to_owned()));
    has(&w.model.asked("again", 0).await.text(), &["echo hi"]);
}

#[tokio::test]
async fn one_question_waits_for_its_subagent_and_touches_no_channel() {
    let w = World::new().await;
    w.model.on("go", [calls("spawn", json!({ "task": "count" })), says("Started.")]);
    w.model.on("finished", [says("Seventeen.")]);
    assert_eq!(w.cli(&["chat", "-m", "go"]).await, (true, "Started.\nSeventeen.\n".to_owned()));
    assert!(w.telegram.state().calls.is_empty());
}

#[tokio::test]
async fn the_terminal_chats_through_a_running_gateway() {
    let w = World::started().await;
    assert_eq!(w.cli(&["chat", "-m", "hi"]).await, (true, "echo hi\n".to_owned()));

    let mut chat =
        w.command(&["chat"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    chat.stdin.take().unwrap().write_all(b"/timezone\nagain\n").await.unwrap();
    let output = String::from_utf8(chat.wait_with_output().await.unwrap().stdout).unwrap();
    has(&output, &["uses UTC", "echo again"]);
    lacks(&output, &["echo hi"]);
}

#[tokio::test]
async fn a_bad_config_stops_the_start_and_names_the_key() {
    let mut w = World::new().await;
    w.set("telegram.onwers = [1]");
    let (started, output) = w.cli(&["run"]).await;
    assert!(!started);
    has(&output, &["config.toml: line", "onwers", "did you mean `owners`"]);
}

#[tokio::test]
async fn the_example_config_loads_with_every_line_switched_on() {
    let mut w = World::new().await;
    w.config.clear();
    let example = include_str!("../../config/example.toml");
    // Its database is on another machine. The cluster tests cover that key.
    let lines = example.lines().filter(|line| !line.starts_with("#~ database = "));
    let uncommented: Vec<&str> =
        lines.map(|line| line.strip_prefix("#~ ").unwrap_or(line)).collect();
    std::fs::write(w.home().join("config.toml"), uncommented.join("\n")).unwrap();
    let names = regex::Regex::new(r"\$\{(\w+)\}").unwrap();
    let variables =
        names.captures_iter(example).map(|found| format!("{}=placeholder-value\n", &found[1]));
    std::fs::write(w.home().join(".env"), variables.collect::<String>()).unwrap();
    let (loaded, output) = w.cli(&["chat", "-m", "/timezone"]).await;
    assert!(loaded, "{output}");
    has(&output, &["Europe/Berlin"]);
}
