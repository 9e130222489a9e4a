//! Commands that run beyond their call, and the secrets that commands are given.

use crate::{
    process::{is_running, unique_sleep},
    support::*,
};

async fn start(w: &World, command: &str) -> String {
    w.tool("exec", json!({ "command": command, "background": true })).await
}

#[tokio::test]
async fn its_end_wakes_the_chat_with_the_exit_code_and_the_last_lines() {
    let w = World::started().await;
    let started = start(&w, "until [ -e go ]; do sleep 0.1; done; seq 100; exit 3").await;
    has(&started, &[".logs/2.log"]);
    has(&w.ask(OWNER, "/tasks").await, &["#2 until"]);
    w.put("go", "");
    let wakeup = w.model.asked("exit code 3", 0).await.newest();
    has(&wakeup, &["71\n72", "100"]);
    lacks(&wakeup, &["\n70\n"]);
    assert_eq!(w.file(".logs/2.log").lines().count(), 100);
}

#[tokio::test]
async fn stop_ends_it_and_a_restart_reports_it_without_running_it_again() {
    let mut w = World::started().await;
    let sleep = unique_sleep();
    start(&w, &sleep).await;
    eventually("the command", || is_running(&sleep)).await;
    has(&w.ask(OWNER, "/stop").await, &["1 background command"]);
    eventually("its end", || !is_running(&sleep)).await;

    start(&w, &format!("echo once >> runs; {sleep}")).await;
    eventually("the command", || w.file("runs") == "once\n").await;
    w.restart().await;
    w.model.asked("interrupted by a restart", 0).await;
    eventually("its end", || !is_running(&sleep)).await;
    assert_eq!(w.file("runs"), "once\n");
}

#[tokio::test]
async fn a_plain_command_says_what_it_left_running_and_where_the_shell_is() {
    let w = World::started().await;
    let command = format!("mkdir site; cd site; {} > /dev/null 2>&1 &", unique_sleep());
    let result = w.tool("exec", json!({ "command": command })).await;
    has(&result, &["left running was killed", "The shell is now in site"]);
    lacks(&w.tool("exec", json!({ "command": "true" })).await, &["left running"]);
}

#[tokio::test]
async fn a_secret_reaches_only_an_owners_direct_chat_and_is_blanked_there() {
    let w = World::started_with("exec.env = { NOTES_KEY = 'plover-7' }").await;
    let command = "echo \"<$NOTES_KEY> ${#NOTES_KEY}\"";
    has(&w.tool("exec", json!({ "command": command })).await, &["<[secret]> 8"]);
    start(&w, command).await;
    has(&w.model.asked("Background command", 0).await.newest(), &["<[secret]> 8"]);
    w.settle().await;

    w.model.on("shared", [calls("exec", json!({ "command": command }))]);
    w.telegram.say_in(GROUP, OWNER, "@lapwing_bot shared", json!({}));
    has(&w.model.asked("shared", 1).await.results()[0], &["<> 0"]);
    assert!(w.model.seen().iter().all(|seen| !seen.text().contains("plover-7")));
}

#[tokio::test]
async fn a_slip_ends_nothing_and_starts_nothing() {
    let w = World::started().await;
    has(&start(&w, " ").await, &["give the command"]);
    start(&w, "sleep 600").await;
    has(&w.ask(OWNER, "/stop 3").await, &["I stopped nothing", "/tasks cancel ID"]);
    has(&w.ask(OWNER, "/tasks cancel 3 5").await, &["one at a time"]);
    has(&w.ask(OWNER, "/tasks cancel SLEEP  600").await, &["Cancelled sleep 600"]);
}
