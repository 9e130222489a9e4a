//! `init`, `doctor`, `send`, `service`, `eval` and the log.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

#[tokio::test]
async fn init_checks_its_answers_keeps_secrets_apart_and_its_code_makes_an_owner() {
    let mut w = World::on_sqlite().await;
    w.config.clear();
    let base_url = format!("{}/v1", w.model.url());
    let api_url = w.telegram.url();
    let init = async |token: &str| {
        let flags = [
            "init",
            "--base-url",
            &base_url,
            "--api-key",
            model::KEY,
            "--timezone",
            "europe/berlin",
        ];
        w.cli(&[&flags[..], &["--telegram-api-url", &api_url, "--telegram-token", token]].concat())
            .await
    };
    let path = w.home().join("config.toml");
    let refused = init("1:wrong").await;
    assert!(!refused.0 && refused.1.contains("refused the bot's token") && !path.exists());
    let (is_done, output) = init(&format!(" {} ", telegram::TOKEN)).await;
    assert!(is_done, "{output}");
    let written = fs::read_to_string(&path).unwrap();
    has(&written, &["# ", "Europe/Berlin", "name = \"other\"", "${TELEGRAM_BOT_TOKEN}", "[http]"]);
    lacks(&(written.clone() + &output), &[telegram::TOKEN, model::KEY]);
    assert_eq!(w.home().join(".env").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    has(&init(telegram::TOKEN).await.1, &["has not been touched", "--force"]);

    fs::write(&path, written.replace("127.0.0.1:8787", &free_address().to_string())).unwrap();
    w.start().await;
    let code = output.split_whitespace().last().unwrap();
    has(&output, &[&format!("https://t.me/lapwing_bot?start={code}")]);
    has(&w.ask(STRANGER, &code.to_lowercase()).await, &["You are in, as an owner"]);
    has(&w.ask(7007, code).await, &["pairing code"]);
    assert_eq!(w.ask(STRANGER, "hello").await, "echo hello");
}

#[tokio::test]
async fn doctor_passes_beside_a_gateway_and_names_the_fix_for_each_failure() {
    let mut w = World::with_discord().await;
    w.set("voice.model = 'whisper-1'");
    w.start().await;
    let (is_well, output) = w.cli(&["doctor"]).await;
    assert!(is_well, "{output}");
    has(
        &output,
        &[
            "ok   telegram: @lapwing_bot",
            "oauth2/authorize?client_id=",
            "ok   search",
            "ok   model",
            "ok   database",
            "sandbox",
        ],
    );
    assert!(w.discord.state().identified == 1 && !w.log().contains("409"));

    w.discord.state().close_at_identify = Some(4014);
    w.set(
        "model.api_key = 'wrong'\nsearch.api_key = 'wrong'\nmcp.gone.command = 'no-such-program'",
    );
    w.set(&format!("voice.base_url = 'http://{}'", free_address()));
    let (is_well, output) = w.cli(&["doctor"]).await;
    has(
        &output,
        &[
            "Privileged Gateway Intents",
            "check model.api_key",
            "check search.api_key",
            "under [voice]",
            "FAIL mcp gone",
        ],
    );
    assert!(!is_well);
}

#[tokio::test]
async fn send_takes_standard_input_and_files_while_the_gateway_is_down() {
    let mut w = World::new().await;
    fs::write(w.root.path().join("log.txt"), "all well").unwrap();
    let mut send = w
        .command(&["send", "telegram:1001", "-", "--file", "log.txt"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    send.stdin.take().unwrap().write_all(b"Backup *done*\n").await.unwrap();
    assert!(send.wait().await.unwrap().success());
    has(&w.cli(&["send", "telegram:1001", "-f", "missing"]).await.1, &["cannot send missing"]);
    has(&w.cli(&["send", "discord:5", "x"]).await.1, &["Discord is not set up"]);
    w.start().await;
    w.settle().await;
    let sent = w.telegram.sent(OWNER);
    assert_eq!(
        (&*sent[0].text, &sent[1].file),
        ("Backup *done*", &Some(("log.txt".to_owned(), b"all well".to_vec())))
    );
}

#[tokio::test]
async fn a_service_unit_completions_and_json_logs() {
    let w = World::new().await;
    let (is_done, output) = w.cli(&["service", "install"]).await;
    let unit = fs::read_to_string(output.split_whitespace().nth(1).unwrap().trim_end_matches('.'))
        .unwrap();
    assert!(
        is_done
            && unit.contains(w.home().to_str().unwrap())
            && unit.contains(w.program.to_str().unwrap())
    );
    has(&w.cli(&["completions", "bash"]).await.1, &["doctor"]);
    let mut gateway = w.command(&["run", "--log-json"]).stderr(Stdio::piped()).spawn().unwrap();
    let line =
        BufReader::new(gateway.stderr.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    assert_eq!(line.parse::<Value>().unwrap()["level"], "INFO");
}

#[tokio::test]
async fn the_evaluation_scores_tools_and_arguments_and_runs_nothing() {
    let w = World::new().await;
    w.model.on(
        "bread",
        [calls(
            "schedule",
            json!({ "action": "add", "at": "in 20m", "say": "Take the bread out" }),
        )],
    );
    w.model.on(
        "kettle",
        [calls("watch", json!({ "action": "add", "url": "https://shop.example/kettle" }))],
    );
    has(
        &w.cli(&["eval"]).await.1,
        &[
            "ok   remind me",
            "args tell me",
            "MISS run uname",
            "Right tool: 4 of 28. Right tool and arguments: 3 of 28.",
        ],
    );
    has(&w.cli(&["jobs"]).await.1, &["There are no jobs"]);
}

#[tokio::test]
async fn doctor_fails_on_a_files_dir_that_cannot_be_read() {
    let mut w = World::new().await;
    w.set(&format!("telegram.files_dir = '{}'", w.root.path().join("missing").display()));
    let (is_well, output) = w.cli(&["doctor"]).await;
    assert!(!is_well);
    has(&output, &["FAIL telegram", "files_dir cannot be read"]);
}
